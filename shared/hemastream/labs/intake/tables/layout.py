"""Where a table with one row per patient keeps its tests and their units."""

import re
from typing import NamedTuple

from hemastream.labs.intake.vocabulary.findings import is_auer_test
from hemastream.labs.intake.vocabulary.site import IGNORE, Site
from hemastream.labs.intake.vocabulary.spellings import (
    NamedTest,
    is_field,
    is_other_test,
    spellings,
)
from hemastream.labs.intake.vocabulary.units import conversion
from hemastream.tables import Table, heading_key

Tests = dict[int, NamedTest]
"""By the position of their column."""

_COMMENT = re.compile(
    r"(?<![a-z])([ck]omment(s|ar|are|aires?|arios?)?|remar(k|que)s?|notes?|bemerkung(en)?"
    r"|morpholog\w+|smear|film|frottis|ausstrich|interpretation|quality|condition)(?![a-z])"
)
_SUMMARY_ROWS = frozenset(
    {"total", "totals", "grand total", "sum", "mean", "average", "median", "moyenne", "summe"}
    | {"gesamt", "mittelwert"}
)
_UNIT_HEADINGS = frozenset(map(heading_key, spellings("unit")))
_FRENCH = re.compile("plaq|plq|fibrinogene|vgm|ccmh|globules|^gb")
_NUMBER_FIRST = re.compile(r"[<>≤≥=\s]*[.,]?\d[\d.,\s]*")


class Layout(NamedTuple):
    cells: Table
    """The rows of patients, with each unit beside its test or its value."""
    tests: Tests
    unit_columns: dict[int, int]
    """For the position of a test, that of the column which gives its units."""

    def other_columns(self) -> list[int]:
        """Those that are no test, no unit and no field such as the patient's id."""
        taken = {*self.tests, *self.unit_columns.values()}
        headings = enumerate(self.cells.headings)
        return [at for at, heading in headings if at not in taken and not is_field(heading)]


def find_layout(cells: Table, site: Site) -> Layout:
    tests = {
        position: named
        for position, heading in enumerate(cells.headings)
        if (named := site.test_named(heading)) and not is_comment_heading(heading)
    }
    _settle_prothrombin(cells, tests)
    cells = without_summaries(_take_units_row(cells, tests, site))
    return Layout(cells, tests, _take_unit_columns(cells, tests))


def id_column(cells: Table) -> list[str] | None:
    fields = ("patient", "stay", "name", "specimen")
    return cells.column(*(heading for name in fields for heading in spellings(name)))


def unknown_headings(layout: Layout, site: Site) -> list[str]:
    """Of the columns that start with a number, and are nothing that we know."""
    return [
        heading
        for at in layout.other_columns()
        if (heading := layout.cells.headings[at]) and heading.casefold() not in site.codes
        if not is_other_test(heading) and not is_auer_test([heading])
        if _NUMBER_FIRST.fullmatch(next(filter(None, layout.cells.columns[at]), ""))
    ]


def _settle_prothrombin(cells: Table, tests: Tests) -> None:
    """A bare `TP` may be total protein unless it is French, and a leading `Pt` the patient."""
    keys = list(map(heading_key, cells.headings))
    for position, named in tests.items():
        if keys[position] == "tp" and any(map(_FRENCH.search, keys)):
            tests[position] = named._replace(implies="%")
        elif keys[position] == "tp" or (position, keys[position]) == (0, "pt"):
            tests[position] = named._replace(implies="doubt")


def _take_units_row(cells: Table, tests: Tests, site: Site) -> Table:
    """If the first row holds units, move them into `tests`."""
    first = {position: cells.columns[position][0] for position in tests if len(cells)}
    units = {at: site.unit(text) for at, text in first.items() if text.strip("-0123456789.,")}
    if not any(conversion(tests[position].test, text) for position, text in units.items()):
        return cells
    if any(text[:1].isdigit() for position, text in first.items() if position not in units):
        return cells
    for position, text in units.items():
        named = tests[position]
        above, below = conversion(named.test, named.unit), conversion(named.test, text)
        if not named.unit:
            tests[position] = named._replace(unit=text)
        elif below and below != above:
            tests[position] = named._replace(unit=f"{named.unit} or {text}")
    return cells.select(range(1, len(cells)))


def without_summaries(cells: Table) -> Table:
    labels = [cells.columns[0], id_column(cells) or cells.columns[0]]
    end = len(cells)
    while end and any(label[end - 1].casefold().strip(":") in _SUMMARY_ROWS for label in labels):
        end -= 1
    return cells if end == len(cells) else cells.select(range(end))


def _take_unit_columns(cells: Table, tests: Tests) -> dict[int, int]:
    """Join `WBC unit`, or a `Unit` that follows `WBC`, to the values, as if typed beside them."""
    taken = {}
    for position, heading in enumerate(cells.headings):
        named = tests.get(position)
        if named and heading_key(named.unit) in _UNIT_HEADINGS:
            del tests[position]
            owners = [at for at in tests if tests[at].test == named.test and not tests[at].unit]
        elif heading_key(heading).rstrip("0123456789") in _UNIT_HEADINGS and position - 1 in tests:
            owners = (
                [position - 1] if _are_units(cells.columns[position], tests[position - 1]) else []
            )
        else:
            continue
        if owners:
            owner = min(owners, key=lambda at: (abs(at - position), at))
            taken[owner] = position
            pairs = zip(cells.columns[owner], cells.columns[position], strict=True)
            cells.columns[owner] = [
                f"{value} ({unit})" if unit and _NUMBER_FIRST.fullmatch(value) else value
                for value, unit in pairs
            ]
    return taken


def _are_units(column: list[str], named: NamedTest) -> bool:
    """A column headed `Unit` may name the ward instead."""
    if named.unit or named.test == "age":
        return False
    return any("/" in text or conversion(named.test, text) for text in set(column) - {""})


def is_comment_heading(heading: str) -> bool:
    """A column such as `Blasts on smear (%)` holds numbers, not comments."""
    text = heading.casefold()
    return bool(_COMMENT.search(text)) and not re.search("[%/]|blast|promyel", text)


def comment_columns(cells: Table, site: Site) -> list[int]:
    """A status may say "clotted" too."""
    return [
        at
        for at, heading in enumerate(cells.headings)
        if is_comment_heading(heading) or heading.casefold().endswith("status")
        if site.codes.get(heading.casefold()) != IGNORE
    ]


def auer_columns(cells: Table, site: Site) -> list[int]:
    names = (site.codes.get(heading.casefold(), heading) for heading in cells.headings)
    return [at for at, name in enumerate(names) if is_auer_test([name])]
