"""The international AIPAL study, repeated on a site's own patients.

`evaluation` assembles the `cohort`, runs the `analyses`, and lays them out as
`report_sections` under the `cautions`.
"""

from hemastream.validation.labs.evaluation import evaluate
from hemastream.validation.labs.external_probabilities import read_probabilities

__all__ = ["evaluate", "read_probabilities"]
