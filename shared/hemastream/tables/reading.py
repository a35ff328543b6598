"""Finds the table in a file: its separator or sheet, its headings and its rows."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from hemastream.errors import InputError
from hemastream.faults import Fault, FaultReason
from hemastream.tables import limits
from hemastream.tables.delimited import SEPARATORS, Unreadable, split_rows, text_lines
from hemastream.tables.workbook import is_workbook, read_sheets

Row = list[str] | Unreadable
IsKnown = Callable[[str], object]

_BLOCK_ROWS = 256
"""Rows are turned into columns a few at a time, while they are still in the CPU's cache."""
_LABEL = re.compile(r"\w\S*(?<!:)( \w*\d)?")
_WORD = re.compile(rf"[^\s{SEPARATORS}]+")


@dataclass
class Table:
    """Text cells without surrounding space, by column. Empty rows are gone."""

    headings: list[str]
    columns: list[list[str]]
    separator: str = ""
    """Empty for a workbook."""
    row_numbers: list[int] = field(default_factory=list)
    """Each row's number as a spreadsheet shows it."""
    unread: list[Fault] = field(default_factory=list)
    """Each row that is not here because its cells fit no headings."""
    passed_over: int = 0
    """How many rows hold no data: titles, footnotes, repeated headings and totals."""
    unfinished_row: int | None = None
    """The number of the last row, if the file ends before its last cell and its line end."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def faults(self) -> list[str]:
        return list(map(str, self.unread))

    def column(self, *spellings: str) -> list[str] | None:
        """The column with the first of these headings, whatever its case and punctuation."""
        keys = [heading_key(heading) for heading in self.headings]
        for key in map(heading_key, spellings):
            found = [column for k, column in zip(keys, self.columns, strict=True) if k == key]
            if any(column != found[0] for column in found[1:]):
                raise InputError(f"Two columns are headed '{self.headings[keys.index(key)]}'.")
            if found:
                return found[0]
        return None

    def select(self, rows: Sequence[int]) -> "Table":
        columns = [[column[row] for row in rows] for column in self.columns]
        numbers = [self.row_numbers[row] for row in rows]
        passed_over = self.passed_over + len(self) - len(numbers)
        return replace(self, columns=columns, row_numbers=numbers, passed_over=passed_over)


def heading_key(heading: str) -> str:
    """`Case ID`, `case_id` and `CaseId` are one heading."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", heading).casefold())


def read_bytes(source: Path | bytes) -> bytes:
    if (source.stat().st_size if isinstance(source, Path) else len(source)) > limits.MAX_BYTES:
        raise InputError(f"The file is larger than {limits.MAX_BYTES >> 20} MiB. Split it.")
    return source.read_bytes() if isinstance(source, Path) else source


def read_table(source: Path | bytes, is_known: IsKnown = bool) -> Table:
    """Read CSV or xlsx. The headings are the row in which `is_known` accepts most cells.

    Sheets with the same headings are read as one table. The caller must look at `faults`.
    """
    data = read_bytes(source)
    if is_workbook(data):
        return _read_workbook(data, is_known)
    return _read_text(text_lines(data), is_known)


@dataclass
class _Candidate:
    """One way to read the file: a sheet, or the text split at one separator."""

    name: str
    known: int
    headings: list[str]
    rows: Iterator[tuple[int, Row]]
    titles: int


def _find_headings(name: str, rows: Iterable[Row], is_known: IsKnown) -> _Candidate:
    numbered = enumerate(rows, start=1)
    top = list(islice(numbered, limits.MAX_TITLE_ROWS + 1))
    cells = [[] if isinstance(row, Unreadable) else row for _, row in top] or [[]]
    if max(map(len, cells)) > limits.MAX_COLUMNS:
        raise InputError(f"The table has more than {limits.MAX_COLUMNS:,} columns.")
    scores = [sum(bool(is_known(cell)) for cell in set(map(str.strip, row))) for row in cells]
    best = scores.index(max(scores))
    headings = [cell.strip() for cell in cells[best]]
    titles = sum(any(row) for row in cells[:best])
    return _Candidate(name, scores[best], headings, chain(top[best + 1 :], numbered), titles)


def _read_text(lines: list[str], is_known: IsKnown) -> Table:
    if not any(map(str.strip, lines)):
        raise InputError("The file is empty.")
    ways = [_find_headings(mark, split_rows(lines, mark), is_known) for mark in SEPARATORS]
    best = max(ways, key=lambda way: (way.known, len(way.headings)))
    table = _empty_table(best, separator=best.name)
    _add_rows(table, best.rows, open_ended=not lines[-1].endswith("\n"))
    return table


def _read_workbook(data: bytes, is_known: IsKnown) -> Table:
    sheets = [_find_headings(name, rows, is_known) for name, rows in read_sheets(data).items()]
    if not sheets:
        raise InputError("The workbook has no sheets.")
    best = max(sheets, key=lambda sheet: sheet.known)
    table = _empty_table(best)
    for sheet in sheets:
        if sheet.headings == best.headings:
            _add_rows(table, sheet.rows, open_ended=False)
        elif sheet.known > 2:
            place, other = f"Sheet '{sheet.name}'", f"sheet '{best.name}'"
            table.unread.append(Fault(place, FaultReason.OTHER_HEADINGS, other))
    return table


def _empty_table(found: _Candidate, separator: str = "") -> Table:
    if not found.known:
        raise InputError(
            f"None of the first {limits.MAX_TITLE_ROWS} rows holds the expected column headings."
        )
    return Table(found.headings, [[] for _ in found.headings], separator, passed_over=found.titles)


def _add_rows(table: Table, rows: Iterator[tuple[int, Row]], *, open_ended: bool) -> None:
    width = len(table.headings)
    while block := list(islice(rows, _BLOCK_ROWS)):
        kept = []
        for number, row in block:
            if not (isinstance(row, list) and len(row) == width and "".join(row[1:3]).strip()):
                row = _fit(table, number, row)
            if row == table.headings:
                table.passed_over += 1
            elif row:
                kept.append(row)
                table.row_numbers.append(number)
        for column, cells in zip(table.columns, zip(*kept, strict=True), strict=False):
            column.extend(map(str.strip, cells))
        if len(table) * width > limits.MAX_CELLS:
            raise InputError(f"The table has more than {limits.MAX_CELLS:,} cells. Split it.")
        number, last = block[-1]
        is_short = open_ended and isinstance(last, list) and len(last) < width
        table.unfinished_row = number if is_short else None


def _fit(table: Table, number: int, row: Row) -> list[str]:
    """The row at the table's width, or nothing if it is empty, a footnote or faulty."""
    width = len(table.headings)
    if isinstance(row, Unreadable):
        reason, detail = FaultReason.STRAY_QUOTE, row.line[:200]
    elif not "".join(row).strip(" \t\xa0\x1a-=:"):
        return []
    elif "".join(row[width:]).strip():
        reason = FaultReason.TOO_MANY_CELLS
        detail = f"{len(row)} cells under {width} headings: {_quoted(table, row)}"
    elif width == 1 or "".join(row[1:]).strip() or _is_label(row[0]):
        return row[:width] + [""] * (width - len(row))
    elif _is_mostly_numbers(row[0]):
        reason, detail = FaultReason.OTHER_SEPARATOR, row[0][:200]
    else:
        table.passed_over += 1
        return []
    table.unread.append(Fault(f"Row {number}", reason, detail))
    if len(table.unread) > limits.MAX_FAULTY_ROWS:
        raise InputError(f"More than {limits.MAX_FAULTY_ROWS:,} rows are faulty. {table.unread[0]}")
    return []


def _is_label(cell: str) -> bool:
    """Whether a cell that stands alone is an id, rather than a remark or a whole row."""
    return _LABEL.fullmatch(" ".join(_WORD.findall(cell))) is not None


def _is_mostly_numbers(cell: str) -> bool:
    words = _WORD.findall(cell)
    return 2 * sum(word.lstrip("<>").replace(".", "").isdigit() for word in words) > len(words)


def _quoted(table: Table, row: list[str]) -> str:
    return table.separator.join(row)[:200]
