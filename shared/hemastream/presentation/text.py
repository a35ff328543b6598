"""Numbers, lists and tables as a person reads them."""

import re
from collections.abc import Iterable, Sequence

SMALLEST_SHARE = 1e-4
"""`percent` shows no figure below this."""

_MARKDOWN_SYNTAX = re.compile(r"[\\|<>\[\]*_`]")


def percent(share: float, sign: str = "%") -> str:
    """Two significant digits. Only a share of exactly 0 or 1 reads as none or all."""
    if 0 < share < SMALLEST_SHARE:
        return f"<0.01{sign}"
    if 0.995 <= share < 1:
        return f">99{sign}"
    return f"{float(f'{100 * share:.2g}'):g}{sign}"


def whole_percent(share: float) -> str:
    """No decimals. Only a share of exactly 0 or 1 reads as none or all."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def probability(value: float) -> str:
    """A model is never certain, so its probability never reads as 0% or 100%."""
    return whole_percent(min(max(value, 0.001), 0.999))


def two_digits(value: float) -> str:
    """Two significant digits, such as `12,000` or `−0.35`."""
    return f"{float(f'{value:.2g}'):,.10g}".replace("-", "−")


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves abbreviations such as APL alone."""
    return text[:1].upper() + text[1:]


def in_words(items: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def markdown_text(text: object) -> str:
    """Text from a laboratory's files must not become markup."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(text).split()))


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Every cell is escaped."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(markdown_text, line))} |" for line in lines)
