"""Reads labelled cases one at a time and keeps a small summary of each."""

from collections import Counter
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
# By judgement: fewer cases with one tube, or with more, are accidents and not a way of working.
_FEWEST_OF_A_KIND, _SMALLEST_SHARE_OF_A_KIND = 3, 0.03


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
class SuspectLabel:
    case_id: str
    diagnosis: str
    """As the manifest has it."""
    called: str
    probability: float
    """Of the label's class, from experts who had not seen the case."""
    excused: bool
    """Whether the case was kept out of learning and out of the limits of trust."""


@dataclass(frozen=True)
class Cohort:
    """Cases with every tube of one panel, or with just its screening tube.

    No label had a part in making their summaries.
    """

    panel: Panel
    cases: list[SummarisedCase]
    left_out: list[LeftOut]

    def subset(self, positions: Iterable[int]) -> "Cohort":
        return replace(self, cases=[self.cases[position] for position in positions], left_out=[])

    def shared_tubes(self) -> "Cohort":
        """With only the tubes that every case has, for methods that cannot do without one."""
        names = set(self.panel.tube_names).intersection(*(c.summary.tubes for c in self.cases))
        tubes = tuple(tube for tube in self.panel.tubes if tube.name in names)
        cases = [
            replace(case, summary=CaseSummary({t.name: case.summary.tubes[t.name] for t in tubes}))
            for case in self.cases
        ]
        return replace(self, panel=self.panel.model_copy(update={"tubes": tubes}), cases=cases)


def summarise_cohort(
    cases: Sequence[LabelledCase], *, scale: ScaleMode = "auto", progress: Progress = silent
) -> Cohort:
    """Cases that are unreadable, incomplete or of another panel are left out, unless most are."""
    if not cases:
        raise InputError("There are no cases to learn from.")
    screening_tube, worked_up = _screening(cases)
    panel = learn_panel(_some_named_tubes(worked_up, progress), scale)
    summarised, left_out = [], []
    for done, case in enumerate(cases, start=1):
        try:
            summary = _summary(panel, case, screening_tube)
            summarised.append(SummarisedCase(case.case_id, case.diagnosis, summary))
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


def _screening(cases: Sequence[LabelledCase]) -> tuple[str | None, Sequence[LabelledCase]]:
    """The tube at which many cases stop, if there is one, and the cases that show the panel."""
    fewest = max(_FEWEST_OF_A_KIND, _SMALLEST_SHARE_OF_A_KIND * len(cases))
    alone = Counter(case.tube_names[0] for case in cases if len(case.tube_names) == 1)
    for tube, count in alone.most_common(1):
        further = [case for case in cases if tube in case.tube_names and len(case.tube_names) > 1]
        if min(count, len(further)) >= fewest:
            return tube, further
    return None, cases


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


def _summary(panel: Panel, case: LabelledCase, screening_tube: str | None) -> CaseSummary:
    prepared = prepare_case(panel, case.read())
    missing = [name for name in panel.tube_names if name not in prepared.tubes]
    screened = len(case.tube_names) == 1 and list(prepared.tubes) == [screening_tube]
    if missing and not screened:
        raise InputError(f"No file has the markers of tube {', '.join(missing)}.")
    return prepared.summary
