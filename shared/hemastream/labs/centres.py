"""The centres whose patients a model learnt from, as its card names them."""

import re
from collections.abc import Iterable

_LABEL = "Centres: "


def centres_line(centres: Iterable[str]) -> str:
    """For the card's list. Empty if no centre has a name."""
    names = sorted({" ".join(_words(centre)).title() for centre in centres} - {""})
    return f"{_LABEL}{', '.join(names)}." if names else ""


def centres_on(card: str) -> list[str]:
    line = re.search(rf"^- {_LABEL}(.+)\.$", card, re.MULTILINE)
    return line[1].split(", ") if line else []


def same_centre(first: str, second: str) -> bool:
    """One name may be the fuller: "CHU de Lyon" is Lyon."""
    shorter, longer = sorted((set(_words(first)), set(_words(second))), key=len)
    return bool(shorter) and shorter <= longer


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())
