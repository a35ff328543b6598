"""Reads labelled cases one at a time and keeps a small summary of each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hemastream.errors import InputError
from hemastream.flow.manifest import LabelledCase
from hemastream.flow.preparation.levels import prepare_case
from hemastream.flow.preparation.panel import Panel, ScaleMode, learn_panel
from hemastream.flow.preparation.summary import CaseSummary
from hemastream.flow.tube import Tube
from hemastream.progress import Progress, silent

_CASES_FOR_THE_PANEL = 32


@dataclass(frozen=True)
class SummarisedCase:
    case_id: str
    diagnosis: str
    summary: CaseSummary


@dataclass(frozen=True)
class LeftOut:
    case_id: str
    reason: str


@dataclass(frozen=True)
class Cohort:
    """Complete cases on one panel. No label had a part in making their summaries."""

    panel: Panel
    cases: list[SummarisedCase]
    left_out: list[LeftOut]

    def subset(self, positions: Iterable[int]) -> "Cohort":
        return replace(self, cases=[self.cases[position] for position in positions], left_out=[])


def summarise_cohort(
    cases: Sequence[LabelledCase], *, scale: ScaleMode = "auto", progress: Progress = silent
) -> Cohort:
    """Cases that are unreadable, incomplete or of another panel are left out, unless most are."""
    if not cases:
        raise InputError("There are no cases to learn from.")
    panel = learn_panel(_some_named_tubes(cases, progress), scale)
    summarised, left_out = [], []
    for done, case in enumerate(cases, start=1):
        try:
            summarised.append(SummarisedCase(case.case_id, case.diagnosis, _summary(panel, case)))
        except (InputError, OSError) as error:
            left_out.append(LeftOut(case.case_id, str(error)))
        progress("Reading cases", done, len(cases))
    if len(left_out) > len(summarised):
        raise InputError(
            f"{len(left_out)} of the {len(cases)} cases cannot be used. "
            f"The first is {left_out[0].case_id}: {left_out[0].reason}"
        )
    return Cohort(panel, summarised, left_out)


def evenly_spaced(count: int, most: int) -> list[int]:
    positions: list[int] = np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
    return positions


def _some_named_tubes(
    cases: Sequence[LabelledCase], progress: Progress
) -> Iterator[list[tuple[str, Tube]]]:
    chosen = [cases[position] for position in evenly_spaced(len(cases), _CASES_FOR_THE_PANEL)]
    failures = []
    for done, case in enumerate(chosen, start=1):
        try:
            yield list(zip(case.tube_names, case.read(), strict=True))
        except (InputError, OSError) as error:
            failures.append(f"{case.case_id}: {error}")
        progress("Learning the panel", done, len(chosen))
    if len(failures) == len(chosen):
        raise InputError(f"The cases' files cannot be read. The first is {failures[0]}")


def _summary(panel: Panel, case: LabelledCase) -> CaseSummary:
    prepared = prepare_case(panel, case.read())
    if missing := [name for name in panel.tube_names if name not in prepared.tubes]:
        raise InputError(f"No file has the markers of tube {', '.join(missing)}.")
    return prepared.summary
