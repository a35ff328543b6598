"""CSV in which a user's text cannot become a spreadsheet formula."""

import csv
import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TextIO

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(out: TextIO, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write to a stream opened with `newline=""`. None and NaN become empty cells."""
    # All text is quoted, so a spreadsheet that splits at semicolons finds no new cell in it.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_safe, row) for row in chain([headings], rows))


def _safe(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return "'" + cell
    return None if isinstance(cell, float) and math.isnan(cell) else cell
