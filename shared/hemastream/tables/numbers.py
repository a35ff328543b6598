"""Numbers as people type them: `12,5`, `1 234.5`, `<0.4`, `45 %`."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

from hemastream.errors import InputError

Comparator = Literal["<", "<=", ">", ">="]
DecimalMark = Literal[".", ","]

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "nd", "n.d.", "missing"}
    | {"-", "--", "–", "—", ".", "?", "\\n", "___"}
)
COMPARATORS: dict[str, Comparator | None] = {
    "": None,
    "=": None,
    "<": "<",
    "<=": "<=",
    "≤": "<=",
    ">": ">",
    ">=": ">=",
    "≥": ">=",
    **dict.fromkeys(("less than", "inf", "inf.", "inf à", "inf. à", "inférieur à"), "<"),
    **dict.fromkeys(("greater than", "sup", "sup.", "sup à", "sup. à", "supérieur à"), ">"),
}

_NUMBER = re.compile(
    rf"(?P<comparator>(?i:{'|'.join(map(re.escape, COMPARATORS))}))\s*(?P<sign>[-+−])?"
    r"(?P<digits>[1-9]\d{0,2}(?:[ '’]\d{3})+(?![\d^*])(?:[.,]\d+)?|[.,]?\d[\d.,]*)"
    r"(?P<exponent>[eE][-+]?\d{1,3})?\s*(?P<suffix>.*)",
    re.DOTALL,
)
_PLAIN = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,2})?")
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"([1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),  # Or in lakhs.
    ",": re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_PROOF = {
    mark: re.compile(rf"\{mark}(?:\d{{1,2}}(?![\d.,])|\d{{4}}|(?<=\D0.)\d|(?<=\d{{4}}.)\d)")
    for mark in ".,"
}
_MAX_LENGTH = 100


class Number(NamedTuple):
    value: float
    comparator: Comparator | None = None
    suffix: str = ""
    """What follows the digits, such as a unit or a flag."""


def proven_marks(cells: Iterable[str]) -> set[DecimalMark]:
    """The decimal marks that these cells use where no thousands mark could stand."""
    text = "\n" + "\n".join(cells)
    marks: tuple[DecimalMark, ...] = (".", ",")
    return {mark for mark in marks if mark in text and _PROOF[mark].search(text)}


def mark_for_whole_numbers(cells: Iterable[str]) -> DecimalMark:
    """The decimal mark under which `1,234` or `1.234`, as these cells write it, is 1234."""
    return "." if any("," in cell for cell in cells) else ","


def read_number(text: str, decimal: DecimalMark | None) -> Number | None:
    """None if the text says "missing". `decimal` only settles forms such as `1,234`."""
    if _PLAIN.fullmatch(text):
        return Number(float(text))
    text = unicodedata.normalize("NFKC", text[: _MAX_LENGTH + 1]).strip()
    if text.casefold() in MISSING:
        return None
    parts = _NUMBER.fullmatch(text)
    try:
        if parts is None or len(text) > _MAX_LENGTH:
            raise ValueError
        value = float(_plain_digits(parts["digits"], decimal) + (parts["exponent"] or ""))
    except InputError:
        raise
    except ValueError:
        value = math.nan
    if parts is None or not math.isfinite(value):
        raise InputError(f"'{text}' is not a number")
    sign = -1 if parts["sign"] in ("-", "−") else 1
    return Number(sign * value, COMPARATORS.get(parts["comparator"].lower()), parts["suffix"])


def _plain_digits(digits: str, decimal: DecimalMark | None) -> str:
    if _COULD_BE_THOUSANDS.fullmatch(digits):
        if decimal is None:
            fraction, whole = digits.replace(",", "."), re.sub("[.,]", "", digits)
            raise InputError(
                f"'{digits}' could be {fraction} or {whole}: write {fraction}0 or {whole}"
            )
        digits = digits.replace("," if decimal == "." else ".", "")
    elif _GROUPED["."].fullmatch(digits):
        digits = digits.replace(",", "")
    elif _GROUPED[","].fullmatch(digits):
        digits = digits.replace(".", "")
    return re.sub("[ '’]", "", digits).replace(",", ".")
