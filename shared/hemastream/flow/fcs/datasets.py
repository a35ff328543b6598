"""Finds the datasets in a file, and refuses a file that is not all there."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hemastream.errors import InputError
from hemastream.flow.fcs import limits
from hemastream.flow.fcs.events import Layout, decode_events, is_zero_filled, layout_of
from hemastream.flow.fcs.keywords import Keywords, parse_keywords

_HEADER = re.compile(rb"FCS(\d\.\d).{4}([ \d]{8})([ \d]{8})([ \d]{8})([ \d]{8})", re.DOTALL)
_HEADER_BYTES = 58
_CRC_BYTES = 8
_VERSIONS = ("2.0", "3.0", "3.1", "3.2")
_CUT_SHORT = "The file ends too soon: it is cut short, or still being copied."

# glibc keeps freed memory only up to twice the largest block that it has freed. Without this one,
# which is never touched, it returns each case's events to the system and faults them in anew.
np.empty(24 << 20, np.uint8)

Span = tuple[int, int]
"""The first and the last byte, from the start of the dataset."""


@dataclass(frozen=True)
class Dataset:
    version: str
    keywords: Keywords
    layout: Layout
    count: int
    position: int
    """Of its events in the file."""


class FcsFile:
    """An open file. Listing its datasets reads no events."""

    def __init__(self, stream: io.RawIOBase | io.BufferedIOBase) -> None:
        self._stream = stream
        self._text_bytes = 0
        self._size = stream.seek(0, io.SEEK_END)
        if self._size > limits.MAX_FILE_BYTES:
            raise InputError(f"The file is larger than {limits.MAX_FILE_BYTES >> 20:,} MiB.")
        if not self._size:
            raise InputError("The file is empty.")
        self.datasets = list(self._find_datasets())

    def events(self, dataset: Dataset) -> NDArray[np.float32]:
        """Stored values, one row per event, with integers masked to their channel's range."""
        raw = self._read(dataset.position, dataset.count * dataset.layout.row_bytes)
        if is_zero_filled(raw, dataset.layout.row_bytes):
            raise InputError("Part of the events is all zeros: the file was not copied in full.")
        if dataset.position > self.datasets[0].position:
            _verify_checksum(dataset, raw)
        return decode_events(raw, dataset.layout)

    def _read(self, position: int, length: int) -> NDArray[np.uint8]:
        if position + length > self._size:
            raise InputError(_CUT_SHORT)
        raw = np.empty(length, np.uint8)
        self._stream.seek(position)
        if self._stream.readinto(raw.data) != length:
            raise InputError(_CUT_SHORT)
        return raw

    def _find_datasets(self) -> Iterator[Dataset]:
        origin = 0
        for _ in range(limits.MAX_DATASETS):
            dataset, length = self._dataset_at(origin)
            yield dataset
            step = dataset.keywords.integer("$NEXTDATA", 0)
            # Some writers point to the file's end. An LMD, which starts as 2.0, was cut there.
            if not step or (origin + step == self._size and dataset.version != "2.0"):
                return
            if step < length:
                raise InputError("The keyword $NEXTDATA points inside its own dataset.")
            origin += step
        raise InputError(f"The file holds more than {limits.MAX_DATASETS} datasets.")

    def _dataset_at(self, origin: int) -> tuple[Dataset, int]:
        version, text, data = self._header(origin)
        keywords = self._keywords(origin, text)
        extra = (keywords.integer("$BEGINSTEXT", 0), keywords.integer("$ENDSTEXT", 0))
        if 0 < extra[0] < extra[1] and self._starts_alike(origin + text[0], origin + extra[0]):
            keywords = Keywords(self._keywords(origin, extra) | keywords)
        layout = layout_of(keywords)
        start, count = self._locate_events(origin, keywords, layout.row_bytes, text, data)
        if count * len(layout.columns) > limits.MAX_VALUES:
            raise InputError(f"The file holds more than {limits.MAX_VALUES:,} values.")
        for first, last in (text, extra):
            if start < first < last and not self._read(origin + last - 1, 2).any():
                raise InputError("The keywords end in zeros: the file was not copied in full.")
        end = start + count * layout.row_bytes
        if origin + end > self._size:
            raise InputError(_CUT_SHORT)
        return Dataset(version, keywords, layout, count, origin + start), max(end, text[1])

    def _locate_events(
        self, origin: int, keywords: Keywords, row_bytes: int, text: Span, header: Span
    ) -> tuple[int, int]:
        """Where the events start, and how many there are.

        HEADER and TEXT both give offsets, and either may be wrong. The right ones span $TOT events,
        or one byte more. If both do, those that follow on from TEXT win, and then HEADER's.
        """
        stated = (keywords.integer("$BEGINDATA", 0), keywords.integer("$ENDDATA", 0))
        first, last = header if all(header) else stated
        count = keywords.integer("$TOT", max(last - first + 1, 0) // row_bytes)
        if not count:
            return text[1], 0
        length = count * row_bytes
        spans = [
            (first, last)
            for first, last in (header, stated)
            if first >= _HEADER_BYTES and (first >= text[1] or first + length <= text[0] + 1)
        ]
        starts = [first for first, last in spans if last - first + 1 - length in (0, 1)]
        if not starts and len({first for first, _ in spans}) == 1:
            first, last = spans[0]
            if self._events_end_at(origin + first + length, origin + last + 1, row_bytes):
                starts = [first]
        if not starts:
            raise InputError(
                f"The file's offsets do not fit its {count:,} events of {row_bytes} bytes: "
                "it is damaged or incomplete."
            )
        return min(starts, key=lambda first: first != text[1] + 1), count

    def _events_end_at(self, end: int, stated_end: int, row_bytes: int) -> bool:
        """Against the offsets: only the file's end or its CRC follows, or else only padding."""
        if self._size - end in (0, _CRC_BYTES):
            rest = self._read(end, self._size - end).tobytes()
            if not rest or rest.isdigit():
                return True
        padding = stated_end - end
        return padding >= row_bytes and not self._read(end, padding).tobytes().strip(b"\0 ")

    def _starts_alike(self, first: int, second: int) -> bool:
        """Some instruments keep other things than keywords in the supplemental TEXT segment."""
        return bool(self._read(first, 1) == self._read(second, 1))

    def _header(self, origin: int) -> tuple[str, Span, Span]:
        if not origin and not b"FCS".startswith(self._read(0, min(3, self._size)).tobytes()):
            raise InputError("This is not an FCS or LMD file: it does not begin with 'FCS'.")
        found = _HEADER.match(self._read(origin, _HEADER_BYTES).tobytes())
        if not found:
            raise InputError("A dataset's header is damaged, or the file was not copied in full.")
        version = found[1].decode()
        if version not in _VERSIONS:
            raise InputError(f"FCS {version} is not supported, only {', '.join(_VERSIONS)}.")
        a, b, c, d = (int(field.replace(b" ", b"") or 0) for field in found.groups()[1:])
        return version, (a, b), (c, d)

    def _keywords(self, origin: int, span: Span) -> Keywords:
        first, last = span
        if not 0 < first < last:
            raise InputError("The header gives impossible offsets for the keywords.")
        self._text_bytes += last - first + 1
        if self._text_bytes > limits.MAX_TEXT_BYTES:
            raise InputError(f"The keywords take more than {limits.MAX_TEXT_BYTES >> 20} MiB.")
        return parse_keywords(self._read(origin + first, last - first + 1).tobytes())


@contextmanager
def open_fcs(source: Path | bytes) -> Iterator[FcsFile]:
    with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as stream:
        yield FcsFile(stream)


def _verify_checksum(dataset: Dataset, raw: NDArray[np.uint8]) -> None:
    """An LMD's second dataset carries the sum of its 32-bit words."""
    stated = dataset.keywords.get("@CHECKSUM")
    if stated and all(column.dtype == "<u4" for column in dataset.layout.columns):
        total = int(raw.view("<u4").sum(dtype=np.uint32))
        if total != dataset.keywords.number("@CHECKSUM") % 2**32:
            raise InputError("The events do not match the file's checksum: it is damaged.")
