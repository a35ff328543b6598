"""The FlowXAI study, repeated on a laboratory's own cases.

`evaluation` follows a `plan` through `running`, `scoring` and `figures`, with `baselines` to
compare. `cohort_map` draws the same `cases` without training.
"""

from hemastream.validation.flow.cohort_map import map_cohort
from hemastream.validation.flow.evaluation import evaluate
from hemastream.validation.flow.plan import Plan

__all__ = ["Plan", "evaluate", "map_cohort"]
