"""Turns results that arrive apart, late, repeated or amended into one score per admission.

Each step is a function of the set of reports, so their order of arrival does not matter:
results → `reports` → `specimens` → `stays` → `views` → `scoring`.
"""

from hemastream.labs.admissions.history import History
from hemastream.labs.admissions.scoring import ADMISSION_GAP_DAYS, add_result, score_results

__all__ = ["ADMISSION_GAP_DAYS", "History", "add_result", "score_results"]
