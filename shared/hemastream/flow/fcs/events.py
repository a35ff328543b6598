"""The DATA segment of a dataset: floats, digits, or integers of whole bytes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hemastream.errors import InputError
from hemastream.flow.fcs import limits
from hemastream.flow.fcs.keywords import Keywords

_BYTE_ORDERS = {
    ",".join("12345678"[:width][::step]): order
    for width in range(1, 9)
    for step, order in ((-1, ">"), (1, "<"))
}
_SHORTEST_HOLE = 512
_SHORTEST_TAIL = 16


@dataclass(frozen=True, slots=True)
class Encoding:
    dtype: str
    """As numpy spells it, though `u3` is beyond numpy."""
    width: int
    mask: int = 0
    """For integers: instruments keep other data in the bits above a channel's range."""

    @property
    def integer(self) -> bool:
        return self.dtype[1] == "u"


_FLOATS = {
    (order, kind): Encoding(f"{order}f{width}", width)
    for order in "<>"
    for kind, width in (("F", 4), ("D", 8))
}


@dataclass(frozen=True)
class Layout:
    columns: tuple[Encoding, ...]

    @cached_property
    def row_bytes(self) -> int:
        return sum(column.width for column in self.columns)


def layout_of(keywords: Keywords) -> Layout:
    count = keywords.integer("$PAR")
    if not 0 < count <= limits.MAX_CHANNELS:
        raise InputError(f"The file has {count:,} channels; 1 to {limits.MAX_CHANNELS} are read.")
    if keywords.get("$MODE", "L").upper() != "L":
        raise InputError("The file holds histograms. Export it in list mode.")
    order = _BYTE_ORDERS.get(keywords.get("$BYTEORD", "").replace(" ", ""))
    if not order:
        raise InputError("The keyword $BYTEORD is missing, or is neither little- nor big-endian.")
    return Layout(tuple(_column(keywords, number, order) for number in range(1, count + 1)))


def _column(keywords: Keywords, number: int, order: str) -> Encoding:
    kind = (keywords.get(f"$P{number}DATATYPE") or keywords.get("$DATATYPE", "")).upper()
    if (order, kind) in _FLOATS:
        return _FLOATS[order, kind]
    if kind == "A":
        digits = keywords.get(f"$P{number}B", "")
        if not digits.isdecimal() or len(digits) > 2 or not int(digits):
            raise InputError("The events are text of no fixed width. Export them as numbers.")
        return Encoding(f"|S{int(digits)}", int(digits))
    if kind != "I":
        raise InputError(f"The $DATATYPE {kind[:10]!r} is not supported, only I, F, D and A.")
    bits = keywords.integer(f"$P{number}B")
    width = (bits + 7) // 8  # the FC500 says 10 bits and stores 16
    if width not in (1, 2, 3, 4, 8):
        raise InputError(f"Channel {number} has integers of {bits} bits, which are not supported.")
    top = math.ceil(keywords.number(f"$P{number}R"))
    used_bits = min((top - 1).bit_length() if top > 1 else bits, bits)
    return Encoding(f"{order}u{width}", width, 2**used_bits - 1)


def decode_events(raw: NDArray[np.uint8], layout: Layout) -> NDArray[np.float32]:
    """May reuse the memory of `raw`."""
    columns = layout.columns
    rows = raw.reshape(-1, layout.row_bytes)
    with np.errstate(over="ignore", invalid="ignore"):
        if len({column.dtype for column in columns}) == 1 and columns[0].dtype[1:] != "u3":
            return _values(rows, columns)
        events = np.empty((len(rows), len(columns)), np.float32)
        offset = 0
        for index, column in enumerate(columns):
            events[:, [index]] = _values(rows[:, offset : offset + column.width], (column,))
            offset += column.width
        return events


def _values(rows: NDArray[np.uint8], columns: tuple[Encoding, ...]) -> NDArray[np.float32]:
    """Columns that are all of one type."""
    dtype = columns[0].dtype
    if dtype[1:] == "u3":
        rows = np.pad(rows, ((0, 0), (0, 1) if dtype[0] == "<" else (1, 0)))
        dtype = f"{dtype[0]}u4"
    values = np.ascontiguousarray(rows).view(dtype)
    if columns[0].integer:
        values &= np.array([column.mask for column in columns], dtype)
    try:
        return values.astype(np.float32, copy=False)
    except ValueError as error:
        raise InputError("The events hold text that is no number: the file is damaged.") from error


def is_zero_filled(raw: NDArray[np.uint8], row_bytes: int) -> bool:
    """A copy that sets the file's size first leaves zeros at the end, or in holes."""
    tail = max(row_bytes, _SHORTEST_TAIL)
    if len(raw) >= tail and not raw[-tail:].any():
        return True
    size = max(_SHORTEST_HOLE, 8 * row_bytes)
    blocks = raw[: len(raw) // size * size].view(np.uint64).reshape(-1, size // 8)
    return not blocks[blocks[:, 0] == 0].any(axis=1).all()
