"""A view is the patient's blood as it was around one specimen.

The specimen's own values are completed with the nearest from the days around it. The first view
therefore holds the earliest value of each test, as in the AIPAL study, and later ones show
deterioration.
"""

from bisect import bisect_left
from collections.abc import Iterator
from math import inf, isnan
from operator import attrgetter
from typing import NamedTuple, get_args

from hemastream.labs.admissions import findings
from hemastream.labs.admissions.reports import fingerprint
from hemastream.labs.admissions.specimens import Specimen
from hemastream.labs.admissions.stays import FRESH_FOR, Stay
from hemastream.labs.values import IMMATURE_COUNTS, describe, percent_of_wbc
from hemastream_schemas.results import Analyte, Finding

_TIME = attrgetter("time")
_WBC = "WBC_G_L"
_COUNT_OF = {f"{cell}_percent": f"{cell}_G_L" for cell in ("ANC", "Lymphocytes", "Monocytes")}
# Two ways to state one measurement are one test, and always come from the same specimen.
_REPORTED = (*get_args(Analyte), *get_args(Finding))
_STANDS_FOR = _COUNT_OF | {"INR": "PT_percent", "No_clot": "Fibrinogen_g_L"}
_STANDS_FOR |= IMMATURE_COUNTS
_TEST_OF = {name: name for name in _REPORTED} | _STANDS_FOR
_ANALYTES_OF = {test: [name for name in _TEST_OF if _TEST_OF[name] == test] for test in _TEST_OF}


class View(NamedTuple):
    specimen: Specimen
    values: dict[str, float]
    borrowed: dict[str, Specimen]
    """Where each test that the specimen lacks comes from."""
    set_aside: tuple[str, ...]
    key: str
    """Of its time and values."""

    @property
    def specimens(self) -> set[Specimen]:
        return {self.specimen, *self.borrowed.values()}

    @property
    def historical(self) -> bool:
        return all(report.historical for each in self.specimens for report in each.reports)

    def source_of(self, analyte: str) -> Specimen | None:
        if analyte not in self.values:
            return None
        return self.borrowed.get(_TEST_OF[analyte], self.specimen)

    def notes(self, stay: Stay) -> tuple[str, ...]:
        notes = [
            report.notes[name]
            for name in self.values.keys() & _TEST_OF.keys()
            if (report := self.borrowed.get(_TEST_OF[name], self.specimen).current.get(name))
            and name in report.notes
        ]
        used = self.specimens
        for each in stay.specimens:
            if each in used or not each.current:
                notes.extend(note for report in each.reports for note in report.left_out)
        return tuple(sorted({*notes, *self.set_aside}))


def views_of(stay: Stay) -> list[View]:
    """In order of collection, and never none."""
    ages = (report.age for each in stay.specimens for report in each.reports)
    age = next(({"age": age} for age in ages if age is not None), {})
    panels = _Panels(Stay(stay.visit, stay.with_lent) if stay.lent else stay)
    views: list[View] = []
    for specimen in panels.values:
        if specimen in stay.lent:
            continue
        if not views or not all(report.settled for report in specimen.reports):
            views.append(panels.view(specimen, age))
    first = stay.specimens[0]
    return views or [View(first, age, {}, (), fingerprint(first.time, age))]


def _tests_in(values: dict[str, float]) -> set[str]:
    return set(map(_TEST_OF.__getitem__, values))


class _Panels:
    """A stay's values by specimen, and its specimens by test."""

    def __init__(self, stay: Stay) -> None:
        self.values, self._shareable = findings.own_and_shareable(stay)
        self._tests = {each: _tests_in(values) for each, values in self._shareable.items()}
        self._all_tests = set[str]().union(*self._tests.values())
        self._cancelled = findings.cancelled_counts(stay)
        self._holders: dict[str, list[Specimen]] = {}

    def view(self, specimen: Specimen, age: dict[str, float]) -> View:
        own = self.values[specimen]
        values = age | own
        tests = self._tests[specimen] if own is self._shareable[specimen] else _tests_in(own)
        borrowed: dict[str, Specimen] = {}
        for test in self._all_tests - tests:
            if source := self._nearest(test, specimen.time):
                borrowed[test], shared = source, self._shareable[source]
                for name in _ANALYTES_OF[test]:
                    if name in shared:
                        values[name] = shared[name]
        for count, time in self._cancelled:
            nearest = abs(borrowed[count].time - specimen.time) if count in borrowed else FRESH_FOR
            if count not in own and abs(time - specimen.time) <= nearest:
                values["Count_cancelled"] = 1.0
        set_aside = (
            tuple(self._derive_within_specimens(values, specimen, borrowed)) if borrowed else ()
        )
        return View(specimen, values, borrowed, set_aside, fingerprint(specimen.time, values))

    def _nearest(self, test: str, time: float) -> Specimen | None:
        if test not in self._holders:
            self._holders[test] = [each for each, tests in self._tests.items() if test in tests]
        holders = self._holders[test]
        after = bisect_left(holders, time, key=_TIME)
        wait = holders[after].time - time if after < len(holders) else inf
        if after and time - holders[after - 1].time <= min(FRESH_FOR, wait):
            return holders[after - 1]
        return holders[after] if wait <= FRESH_FOR else None

    def _derive_within_specimens(
        self, values: dict[str, float], specimen: Specimen, borrowed: dict[str, Specimen]
    ) -> Iterator[str]:
        """Stop the model from multiplying one specimen's percentage by another's WBC.

        Changes `values`, and yields a sentence for each percentage that it removes.
        """
        for percent, count in _COUNT_OF.items():
            source = borrowed.get(count, specimen)
            has_one_of_two = (percent in values) != (count in values)
            if not has_one_of_two or _WBC not in values or source is borrowed.get(_WBC, specimen):
                continue
            wbc = self.values[source].get(_WBC)
            if count in values:
                if wbc and not isnan(share := percent_of_wbc(values[count], wbc)):
                    values[percent] = share
            elif wbc is not None:
                values[count] = values[percent] * wbc / 100
            else:
                yield f"Left out {describe(percent, values.pop(percent))}: its specimen has no WBC."
