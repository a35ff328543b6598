"""What a file's keywords say about its spillover matrix."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hemastream.flow.fcs.keywords import Keywords
from hemastream.flow.fcs.markers import COMPENSATED_NAME, detector_of, signal_of
from hemastream_schemas.tubes import Channel, Spillover

COMPENSATED_KEYWORD = "HEMASTREAM COMPENSATED"

State = Literal["needed", "applied", "absent", "unusable"]
Matrix = NDArray[np.float64]

MEANINGS: dict[State, str] = {
    "needed": "compensated with the file’s matrix",
    "applied": "already compensated in the file",
    "absent": "no matrix in the file; values used as stored",
    "unusable": "the file’s matrix is unusable; not compensated",
}

_SPILLOVER_KEYS = ("$SPILLOVER", "SPILL", "$SPILL", "SPILLOVER")
_DETECTOR_PAIR = re.compile(r"\$DFC(\d{1,3})TO(\d{1,3})")
_WORST_CONDITION = 1e4


def find_compensation(
    keywords: Keywords, channels: Sequence[Channel], first_dataset: Keywords | None = None
) -> tuple[State, Spillover | None]:
    """What the keywords say. `first_dataset` is given for the raw dataset of an LMD."""
    if keywords.get(COMPENSATED_KEYWORD) or any(COMPENSATED_NAME.search(c.name) for c in channels):
        return "applied", None
    try:
        if first_dataset and (percentages := _detector_percentages(first_dataset)):
            return _checked(*_matrix_by_detector(percentages, channels), channels)
        if text := next(filter(None, map(keywords.get, _SPILLOVER_KEYS)), None):
            return _checked(*_listed_matrix(text, channels), channels)
        if _detector_percentages(keywords):
            # Beckman's software stores these beside values that it has already compensated.
            return "applied", None
        # Instruments disagree about which way round $COMP goes.
        return ("absent" if _is_identity(keywords.get("$COMP")) else "unusable"), None
    except ValueError:
        return "unusable", None


def _detector_percentages(keywords: Keywords) -> dict[tuple[str, str], float]:
    pairs = (_DETECTOR_PAIR.fullmatch(key) for key in keywords if key.startswith("$DFC"))
    return {
        (f"FL{pair[1]}", f"FL{pair[2]}"): percentage
        for pair in pairs
        if pair and pair[1] != pair[2] and (percentage := keywords.number(pair[0], 0))
    }


def _matrix_by_detector(
    percentages: dict[tuple[str, str], float], channels: Sequence[Channel]
) -> tuple[list[int], Matrix]:
    columns: dict[str, int] = {}
    for column, channel in enumerate(channels):
        detector = detector_of(channel.name)
        spare = detector not in columns and signal_of(channel.name) == "A"
        if detector.startswith("FL") and (spare or channel.role == "fluorescence"):
            columns[detector] = column
    if not columns:
        raise ValueError("no channel is named after a detector")
    spill = [[percentages.get((dye, other), 0) for other in columns] for dye in columns]
    return list(columns.values()), np.eye(len(columns)) + np.array(spill) / 100


def _listed_matrix(text: str, channels: Sequence[Channel]) -> tuple[list[int], Matrix]:
    """The size, that many channels by name or number, and then the matrix row by row."""
    fields = text.rstrip(",").split(",")
    size = int(fields[0])
    if not 0 < size <= len(channels) or len(fields) != 1 + size + size * size:
        raise ValueError("the matrix has the wrong number of fields")
    known = {str(number): number - 1 for number in range(1, len(channels) + 1)}
    known |= {channel.label: column for column, channel in enumerate(channels)}
    known |= {_loosely(channel.name): column for column, channel in enumerate(channels)}
    known |= {channel.name: column for column, channel in enumerate(channels)}
    names = fields[1 : 1 + size]
    columns = [known.get(name.strip(), known.get(_loosely(name), -1)) for name in names]
    if -1 in columns or len(set(columns)) < size:
        raise ValueError("the matrix names a channel twice, or one that is not in the file")
    return columns, np.array(fields[1 + size :], np.float64).reshape(size, size)


@lru_cache(maxsize=1024)
def _loosely(name: str) -> str:
    """Programs rewrite a name's slashes, commas and spaces in one keyword and not the other."""
    return re.sub(r"[\W_]", "", name).casefold()


def _is_identity(text: str | None) -> bool:
    values = np.array((text or "1,1").split(",")[1:], np.float64)
    return np.array_equal(values, np.eye(round(len(values) ** 0.5)).ravel())


def _checked(
    columns: list[int], matrix: Matrix, channels: Sequence[Channel]
) -> tuple[State, Spillover | None]:
    # A second signal of one detector would make the matrix singular.
    kept: dict[str, int] = {}
    for row, column in enumerate(columns):
        detector = detector_of(channels[column].name)
        if detector not in kept or channels[column].role == "fluorescence":
            kept[detector] = row
    rows = sorted(kept.values())
    matrix = matrix.take(rows, axis=0).take(rows, axis=1)
    if all(abs(own - 100) <= 1e-3 for own in matrix.diagonal().tolist()):
        matrix = matrix / 100
    diagonal = matrix.diagonal().tolist()
    if set(diagonal) <= {1} and np.count_nonzero(matrix) == len(rows):
        return "absent", None
    plausible = np.abs(matrix).max() < 1e3 and all(abs(own - 1) < 0.5 for own in diagonal)
    if not plausible or _is_ill_conditioned(matrix):
        return "unusable", None
    return "needed", Spillover(channels=tuple(columns[r] for r in rows), matrix=matrix.tolist())


def _is_ill_conditioned(matrix: Matrix) -> bool:
    """Spill with a norm of 0.99 or less keeps the condition under 200, and needs no SVD."""
    spill = (matrix - np.eye(len(matrix))).ravel()
    return bool(spill.dot(spill) > 0.99**2 and np.linalg.cond(matrix) > _WORST_CONDITION)
