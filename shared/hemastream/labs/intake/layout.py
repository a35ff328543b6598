"""Where a table with one row per patient keeps its tests and their units."""

import re

from hemastream.labs.intake.site import Site
from hemastream.labs.intake.spellings import NamedTest, is_known_heading, spellings
from hemastream.labs.intake.units import conversion
from hemastream.tables import Table, heading_key

Tests = dict[int, NamedTest]
"""By the position of their column."""

_SUMMARY_ROWS = frozenset(
    {"total", "totals", "grand total", "sum", "mean", "average", "median", "moyenne", "summe"}
    | {"gesamt", "mittelwert"}
)
_UNIT_HEADINGS = frozenset(map(heading_key, spellings("unit")))
_FRENCH = re.compile("plaq|plq|fibrinogene|vgm|ccmh|globules|^gb")
_NUMBER_FIRST = re.compile(r"[<>≤≥=\s]*[.,]?\d[\d.,\s]*")


def find_tests(cells: Table, site: Site) -> tuple[Table, Tests]:
    """The rows of patients, with each unit beside its test or its value, and the tests."""
    tests = {
        position: named
        for position, heading in enumerate(cells.headings)
        if (named := site.test_named(heading))
    }
    _settle_prothrombin(cells, tests)
    cells = _without_summaries(_take_units_row(cells, tests))
    _take_unit_columns(cells, tests)
    return cells, tests


def id_column(cells: Table) -> list[str] | None:
    fields = ("patient", "stay", "name", "specimen")
    return cells.column(*(heading for name in fields for heading in spellings(name)))


def unknown_headings(cells: Table, tests: Tests) -> list[str]:
    """Of the columns that start with a number, and are no test or field that we know."""
    return [
        heading
        for position, (heading, column) in enumerate(
            zip(cells.headings, cells.columns, strict=True)
        )
        if heading and position not in tests and not is_known_heading(heading)
        if _NUMBER_FIRST.fullmatch(next(filter(None, column), ""))
    ]


def _settle_prothrombin(cells: Table, tests: Tests) -> None:
    """A bare `TP` may be total protein unless it is French, and a leading `Pt` the patient."""
    keys = list(map(heading_key, cells.headings))
    for position, named in tests.items():
        if keys[position] == "tp" and any(map(_FRENCH.search, keys)):
            tests[position] = named._replace(implies="%")
        elif keys[position] == "tp" or (position, keys[position]) == (0, "pt"):
            tests[position] = named._replace(implies="doubt")


def _take_units_row(cells: Table, tests: Tests) -> Table:
    """If the first row holds units, move them into `tests`."""
    first = {position: cells.columns[position][0] for position in tests if len(cells)}
    units = {position: text for position, text in first.items() if text.strip("-0123456789.,")}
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


def _without_summaries(cells: Table) -> Table:
    labels = [cells.columns[0], id_column(cells) or cells.columns[0]]
    end = len(cells)
    while end and any(label[end - 1].casefold().strip(":") in _SUMMARY_ROWS for label in labels):
        end -= 1
    return cells if end == len(cells) else cells.select(range(end))


def _take_unit_columns(cells: Table, tests: Tests) -> None:
    """Join `WBC unit`, or a `Unit` that follows `WBC`, to the values, as if typed beside them."""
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
            pairs = zip(cells.columns[owner], cells.columns[position], strict=True)
            cells.columns[owner] = [
                f"{value} ({unit})" if unit and _NUMBER_FIRST.fullmatch(value) else value
                for value, unit in pairs
            ]


def _are_units(column: list[str], named: NamedTest) -> bool:
    """A column headed `Unit` may name the ward instead."""
    if named.unit or named.test == "age":
        return False
    return any("/" in text or conversion(named.test, text) for text in set(column) - {""})
