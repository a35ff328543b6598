"""A view is the patient's blood as it was around one specimen.

The specimen's own values are completed with the nearest from the rest of the stay. The first view
therefore holds the earliest value of each test, as in the AIPAL study, and later ones show
deterioration.
"""

from bisect import bisect_left
from collections.abc import Iterator
from math import inf
from typing import NamedTuple, get_args

from hemastream.labs.admissions.reports import DAY
from hemastream.labs.admissions.specimens import Specimen
from hemastream.labs.admissions.stays import Stay
from hemastream.labs.values import describe
from hemastream_schemas.results import Analyte

FRESH_FOR = 3 * DAY
"""Last week's normal fibrinogen must not reassure anyone about today's blood count."""

_WBC = "WBC_G_L"
_COUNT_OF = {f"{cell}_percent": f"{cell}_G_L" for cell in ("ANC", "Lymphocytes", "Monocytes")}
# Two ways to state one measurement are one test, and always come from the same specimen.
_TEST_OF = {name: name for name in get_args(Analyte)} | _COUNT_OF | {"INR": "PT_percent"}

_Tests = dict[str, dict[str, float]]


class View(NamedTuple):
    specimen: Specimen
    values: dict[str, float]
    sources: dict[str, Specimen]
    """By test."""
    set_aside: tuple[str, ...]

    @property
    def specimens(self) -> set[Specimen]:
        return {self.specimen, *self.sources.values()}

    @property
    def historical(self) -> bool:
        return all(report.historical for each in self.specimens for report in each.reports)

    def notes(self, stay: Stay) -> tuple[str, ...]:
        notes = [
            report.notes[analyte]
            for test, source in self.sources.items()
            for analyte, report in source.standing.items()
            if analyte in report.notes and _TEST_OF[analyte] == test
        ]
        used = self.specimens
        for each in stay.specimens:
            if each in used or not each.standing:
                notes.extend(note for report in each.reports for note in report.left_out)
        return tuple(sorted({*notes, *self.set_aside}))


def views_of(stay: Stay) -> list[View]:
    """In order of collection, and never none."""
    ages = (report.age for each in stay.specimens for report in each.reports)
    age = next(({"age": age} for age in ages if age is not None), {})
    tests = {each: _tests_of(each) for each in stay.specimens if each.standing}
    measured: dict[str, tuple[list[float], list[Specimen]]] = {}
    for specimen, own in tests.items():
        for test in own:
            times, holders = measured.setdefault(test, ([], []))
            times.append(specimen.time)
            holders.append(specimen)
    views = []
    for specimen, own in tests.items():
        if not views or not all(report.settled for report in specimen.reports):
            sources = dict.fromkeys(own, specimen)
            for test in measured.keys() - own.keys():
                if nearest := _nearest(specimen.time, *measured[test]):
                    sources[test] = nearest
            views.append(_view(specimen, sources, tests, age))
    return views or [View(stay.specimens[0], age, {}, ())]


def _tests_of(specimen: Specimen) -> _Tests:
    tests: _Tests = {}
    for analyte, report in specimen.standing.items():
        if (value := report.values[analyte]) is not None:
            tests.setdefault(_TEST_OF[analyte], {})[analyte] = value
    return tests


def _nearest(time: float, times: list[float], holders: list[Specimen]) -> Specimen | None:
    after = bisect_left(times, time)
    wait = times[after] - time if after < len(times) else inf
    if after and time - times[after - 1] <= min(FRESH_FOR, wait):
        return holders[after - 1]
    return holders[after] if wait < inf else None


def _view(
    specimen: Specimen,
    sources: dict[str, Specimen],
    tests: dict[Specimen, _Tests],
    age: dict[str, float],
) -> View:
    values = dict(age)
    for test, source in sources.items():
        values.update(tests[source][test])
    set_aside = tuple(_keep_differential_apart(values, sources, tests))
    return View(specimen, values, sources, set_aside)


def _keep_differential_apart(
    values: dict[str, float], sources: dict[str, Specimen], tests: dict[Specimen, _Tests]
) -> Iterator[str]:
    """Stop the model from multiplying one specimen's percentage by another's WBC.

    Changes `values`, and yields a sentence for each percentage that it removes.
    """
    for percent, count in _COUNT_OF.items():
        source = sources.get(count)
        if source is None or source is sources.get(_WBC, source):
            continue
        wbc = tests[source].get(_WBC, {}).get(_WBC)
        if wbc is not None and count not in values:
            values[count] = values[percent] * wbc / 100
        elif wbc and percent not in values and values[count] <= wbc:
            values[percent] = 100 * values[count] / wbc
        elif count not in values:
            yield f"Left out {describe(percent, values.pop(percent))}: its specimen has no WBC."
