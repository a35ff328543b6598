"""A column of text as categories, whatever its letter case and spacing."""

from collections.abc import Sequence

import numpy as np

from hemastream.arrays import Integers

NOT_GIVEN = "not given"


def category_key(text: str) -> str:
    return " ".join(text.split()).casefold() or NOT_GIVEN


def categories(texts: Sequence[str]) -> tuple[list[str], Integers]:
    """The names in alphabetical order, as first spelt, and each text's position among them."""
    _, first, codes = np.unique(list(map(category_key, texts)), True, True)
    return [texts[row].strip() or NOT_GIVEN for row in first], codes
