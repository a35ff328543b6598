"""Rows of a text table."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from hemastream.errors import InputError
from hemastream.tables.limits import MAX_ROWS

SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_WINDOW_LINES = 500
"""The most lines in one row, so that an open quotation is not followed to the file's end."""


@dataclass(frozen=True)
class Unreadable:
    """Stands for a line that cannot be split into cells."""

    line: str


def text_lines(data: bytes) -> list[str]:
    utf8 = _as_utf8(data)
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_ROWS:
        raise InputError(f"The table has more than {MAX_ROWS:,} rows. Split it.")
    return io.TextIOWrapper(io.BytesIO(utf8), "utf-8", newline=None).readlines()


def _as_utf8(data: bytes) -> bytes:
    if data.isascii() and b"\0" not in data:
        return data
    from charset_normalizer import from_bytes  # It is slow to load.

    # Sampling one character makes this the first encoding that fits, however odd the words look.
    text = from_bytes(data, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS).best()
    if text is None:
        raise InputError("The file is neither a text table nor an xlsx workbook.")
    # Fixed-width exports pad their cells with NULs.
    return str(text).replace("\0", "").encode()


def split_rows(lines: list[str], separator: str) -> Iterator[list[str] | Unreadable]:
    """A stray quotation mark spoils its own line, and reading goes on with the next."""
    start = 0
    while start < len(lines):
        window = lines[start : start + _WINDOW_LINES]
        reader = csv.reader(window, delimiter=separator, skipinitialspace=True, strict=True)
        read = 0
        with suppress(csv.Error):
            for row in reader:
                read = reader.line_num
                yield row
        if not read:
            yield Unreadable(window[0].rstrip())
        start += read or 1
