"""What the evaluation and the map both say about the cases that they were given."""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256

import pandas as pd

from hemastream.flow.cohort import Cohort, LeftOut
from hemastream.validation.report import ReportItem


def without_copies(cohort: Cohort) -> Cohort:
    """A file that was exported twice would be tested by a model that has seen it."""
    owners: dict[bytes, str] = {}
    kept, copies = [], []
    for case in cohort.cases:
        digests = [sha256(tube.levels.tobytes()).digest() for tube in case.summary.tubes.values()]
        if twin := next((owners[digest] for digest in digests if digest in owners), None):
            copies.append(LeftOut(case.case_id, f"A tube has the same events as one of {twin}."))
        else:
            kept.append(case)
            owners |= dict.fromkeys(digests, case.case_id)
    return replace(cohort, cases=kept, left_out=cohort.left_out + copies)


def facts(cohort: Cohort) -> dict[str, str]:
    tubes = {f"Tube {tube.name}": ", ".join(tube.markers) for tube in cohort.panel.tubes}
    return {"Cases": f"{len(cohort.cases):,}; {len(cohort.left_out):,} left out"} | tubes


def cautions(cohort: Cohort) -> Iterator[str]:
    if any(t.acquisition.simulated for case in cohort.cases for t in case.summary.tubes.values()):
        yield "These cases are simulated. The figures say nothing about patients."
    if cohort.left_out:
        yield f"Cases left out: {len(cohort.left_out):,}. The report lists them with the reason."


def left_out(cohort: Cohort) -> Iterator[ReportItem]:
    if cohort.left_out:
        rows = [(case.case_id, case.reason) for case in cohort.left_out]
        table = pd.DataFrame(rows, columns=["case_id", "reason"])
        yield ReportItem("left-out", "Cases left out", "", table, folded=True)
