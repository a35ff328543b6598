"""Rows of an xlsx workbook, as text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, time

from hemastream.errors import InputError
from hemastream.tables.limits import MAX_BYTES, MAX_CELLS

_FILLED = rb"""["'][^<>]{0,200}(?<!/)>"""
_WIDE_CELL = re.compile(rb"""r\s*=\s*["']([A-Za-z]{2,9})\d+""" + _FILLED)
_SHARED_CELL = re.compile(rb"""t=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,9})<""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")


def is_workbook(data: bytes) -> bool:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("This is an old or password-protected workbook. Save it as plain xlsx.")
    return data.startswith(b"PK\x03\x04")


def read_sheets(data: bytes) -> dict[str, Iterator[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _refuse_if_huge(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in book.sheet_names
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"The workbook is damaged or incomplete: {error}.") from error
    return {name: (list(map(_text, row)) for row in rows) for name, rows in sheets.items()}


def _text(cell: object) -> str:
    if isinstance(cell, float):
        if cell.is_integer():
            return str(int(cell))
        text = repr(cell)
        # A stored number is never ambiguous, so it must not look like 1.234 thousands.
        return text + "0" if text[-4:-3] == "." else text
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)


def _refuse_if_huge(data: bytes) -> None:
    """A few kilobytes can unpack to gigabytes: by compression, far cells or shared text."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("This archive is not an xlsx workbook. Save it as xlsx or CSV.")
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise InputError(f"The workbook unpacks to more than {MAX_BYTES >> 20} MiB.")
        parts = {m.filename: archive.open(m).read(m.file_size + 1) for m in members}
    sheets = [part for part in parts.values() if b"sheetData" in part]
    if sum(map(_area, sheets)) > MAX_CELLS:
        raise InputError(f"The workbook spans more than {MAX_CELLS:,} cells.")
    shared = b"".join(part for name, part in parts.items() if "sharedstrings" in name.lower())
    sizes = [len(text) for text in _SHARED_TEXT.split(shared)[1:]]
    uses = (int(use[1]) for sheet in sheets for use in _SHARED_CELL.finditer(sheet))
    if sum(sizes[index] for index in uses if index < len(sizes)) > MAX_BYTES:
        raise InputError(f"The workbook's text unpacks to more than {MAX_BYTES >> 20} MiB.")


def _area(sheet: bytes) -> int:
    """An upper bound on the cells from A1 to the farthest filled one."""
    width = max(map(_column_number, set(_WIDE_CELL.findall(sheet))), default=26)
    far_rows = re.finditer(rb"""r\s*=\s*["'][A-Za-z]{1,9}(\d{4,12})""" + _FILLED, sheet)
    return width * max((int(row[1]) for row in far_rows), default=999)


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + letter - ord("A") + 1
    return number
