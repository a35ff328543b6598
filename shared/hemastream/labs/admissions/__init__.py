"""Turns results that arrive apart, late, repeated or amended into one score per admission.

A result is split into `reports`, which are gathered into `specimens` (`versions` picks the values
that count), and those into `stays`. Each specimen, completed from its neighbours, is one of the
`views` (`findings` limits what may be borrowed). `assessing` finds the most urgent view, given
its `context` of earlier counts, and `publishing` sends it with its `panels` and the patient's
`whereabouts`. `scoring` does all that for one record, and `merging` joins records by `merge_order`.
`repeats` finds a resend that may be a correction. `history` is the stored state, and `upgrade`
reads its first format.
"""

from hemastream.labs.admissions.history import History
from hemastream.labs.admissions.merging import add_message
from hemastream.labs.admissions.patients import Patients, score_results
from hemastream.labs.admissions.scoring import ADMISSION_GAP_DAYS, add_result

__all__ = [
    "ADMISSION_GAP_DAYS",
    "History",
    "Patients",
    "add_message",
    "add_result",
    "score_results",
]
