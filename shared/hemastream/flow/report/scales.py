"""Numbers as axes and rules print them."""

import math
from functools import lru_cache

from hemastream.flow.preparation.panel import Scale

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_TICK_SPACING = 30


def rounded(value: float) -> str:
    """Two significant digits are all that a level holds."""
    return f"{float(f'{value:.2g}'):,.10g}".replace("-", "−")


@lru_cache(maxsize=1024)
def ticks(scale: Scale) -> tuple[tuple[float, str], ...]:
    """The level and label of each tick of an axis."""
    if scale.cofactor:
        powers = [(10.0**n, f"10{str(n).translate(_SUPERSCRIPTS)}") for n in range(1, 10)]
        marks = [(0.0, "0"), *powers]
    else:
        span = scale.high - scale.low
        magnitude = 10 ** math.floor(math.log10(span / 5))
        step = next(m * magnitude for m in (1, 2, 5, 10) if span / (m * magnitude) <= 5)
        values = [step * (math.ceil(scale.low / step) + n) for n in range(6)]
        marks = [(v, f"{v / 1000:g}k" if abs(v) >= 1000 else f"{v:g}") for v in values]
    placed: list[tuple[float, str]] = []
    for value, label in marks:
        level = float(scale.level(value))
        if 0 <= level <= 256 and (not placed or level - placed[-1][0] >= _TICK_SPACING):
            placed.append((round(level, 1), label))
    return tuple(placed)
