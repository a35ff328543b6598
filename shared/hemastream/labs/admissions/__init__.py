"""Turns results that arrive apart, late, repeated or amended into one score per admission.

results → `reports` → `specimens` (with `versions`) → `stays` → `views` (with `findings`)
→ `assessing` → `scoring`.
"""

from hemastream.labs.admissions.history import History
from hemastream.labs.admissions.scoring import ADMISSION_GAP_DAYS, add_result, score_results

__all__ = ["ADMISSION_GAP_DAYS", "History", "add_result", "score_results"]
