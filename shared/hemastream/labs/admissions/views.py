"""A view is the patient's blood as it was around one specimen.

The specimen's own values are completed with the nearest from the days around it. The first view
therefore holds the earliest value of each test, as in the AIPAL study, and later ones show
deterioration.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from math import inf, isnan
from typing import NamedTuple, get_args

from hemastream.labs.admissions import findings
from hemastream.labs.admissions.reports import fingerprint
from hemastream.labs.admissions.specimens import Specimen
from hemastream.labs.admissions.stays import FRESH_FOR, Stay
from hemastream.labs.values import IMMATURE_COUNTS, describe, percent_of_wbc
from hemastream_schemas.results import Analyte, Finding

_WBC = "WBC_G_L"
_COUNT_OF = {f"{cell}_percent": f"{cell}_G_L" for cell in ("ANC", "Lymphocytes", "Monocytes")}
_DIFFERENTIAL = frozenset((_WBC, *_COUNT_OF.values()))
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

    def analytes_by_source(self) -> dict[Specimen, set[str]]:
        own = set(self.values)
        by_source = {self.specimen: own}
        for test, source in self.borrowed.items():
            theirs = own.intersection(_ANALYTES_OF[test])
            by_source.setdefault(source, set()).update(theirs)
            own -= theirs
        return by_source

    def notes(self, stay: Stay) -> tuple[str, ...]:
        used = self.specimens
        notes = [
            note
            for source in used
            for report in source.reports
            for name, note in report.notes.items()
            if source.current.get(name) is report and self._takes(name, source)
        ]
        for each in stay.specimens:
            if each in used or not each.current:
                notes.extend(note for report in each.reports for note in report.left_out)
        return tuple(sorted({*notes, *self.set_aside}))

    def _takes(self, analyte: str, source: Specimen) -> bool:
        lender = self.borrowed.get(_TEST_OF[analyte], self.specimen)
        return analyte in self.values and source is lender


def views_of(stay: Stay) -> list[View]:
    """In order of collection, and never none."""
    ages = (report.age for each in stay.specimens for report in each.reports)
    age = next(({"age": age} for age in ages if age is not None), {})
    panels = _Panels(Stay(stay.visit, stay.with_lent) if stay.lent else stay)
    views: list[View] = []
    for specimen in panels.values:
        if specimen in stay.lent:
            continue
        if not (views and specimen.is_settled):
            views.append(panels.view(specimen, age))
    first = stay.specimens[0]
    return views or [View(first, age, {}, (), fingerprint(first.time, age))]


@lru_cache(maxsize=4096)  # A laboratory has few kinds of panel.
def _tests_of(*analytes: str) -> frozenset[str]:
    return frozenset(map(_TEST_OF.__getitem__, analytes))


class _Series(NamedTuple):
    """Tests that were always done together, as a blood count's are, and their specimens."""

    tests: frozenset[str]
    specimens: list[Specimen]
    times: list[float]

    def nearest(self, time: float) -> Specimen | None:
        after = bisect_left(self.times, time)
        wait = self.times[after] - time if after < len(self.times) else inf
        if after and (since := time - self.times[after - 1]) <= wait:
            return self.specimens[after - 1] if since <= FRESH_FOR else None
        return self.specimens[after] if wait <= FRESH_FOR else None


def _series_of(tests_of: dict[Specimen, frozenset[str]]) -> list[_Series]:
    panels = list(set(tests_of.values()))
    together: dict[tuple[frozenset[str], ...], list[str]] = {}
    for test in frozenset[str]().union(*panels):
        together.setdefault(tuple([each for each in panels if test in each]), []).append(test)
    series = []
    for tests in together.values():
        specimens = [each for each, done in tests_of.items() if tests[0] in done]
        series.append(_Series(frozenset(tests), specimens, [each.time for each in specimens]))
    return series


class _Panels:
    """A stay's values by specimen, and its specimens by test."""

    def __init__(self, stay: Stay) -> None:
        self.values, self._shareable = findings.own_and_shareable(stay)
        self._cancelled = findings.cancelled_counts(stay)
        tests_of = {each: _tests_of(*values) for each, values in self._shareable.items()}
        # A lone specimen has nobody to borrow from.
        self._series = _series_of(tests_of) if len(tests_of) > 1 else []

    def view(self, specimen: Specimen, age: dict[str, float]) -> View:
        own = self.values[specimen]
        values, tests = age | own, _tests_of(*own)
        borrowed: dict[str, Specimen] = {}
        for series in self._series:
            if not series.tests <= tests and (source := series.nearest(specimen.time)):
                shared = self._shareable[source]
                for test in series.tests - tests:
                    borrowed[test] = source
                    for name in _ANALYTES_OF[test]:
                        if name in shared:
                            values[name] = shared[name]
        for count, time in self._cancelled:
            nearest = abs(borrowed[count].time - specimen.time) if count in borrowed else FRESH_FOR
            if count not in own and abs(time - specimen.time) <= nearest:
                values["Count_cancelled"] = 1.0
        set_aside: tuple[str, ...] = ()
        if not _DIFFERENTIAL.isdisjoint(borrowed):
            set_aside = tuple(self._derive_within_specimens(values, specimen, borrowed))
        return View(specimen, values, borrowed, set_aside, fingerprint(specimen.time, values))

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
