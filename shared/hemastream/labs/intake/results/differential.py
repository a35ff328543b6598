"""Values that follow from others of the same specimen."""

from collections.abc import Callable
from typing import Any

DERIVATIONS: tuple[tuple[str, tuple[str, str], Callable[[Any, Any], Any]], ...] = (
    ("ANC_G_L", ("Segmented_G_L", "Bands_G_L"), lambda segmented, bands: segmented + bands),
    ("ANC_percent", ("Segmented_percent", "Bands_percent"), lambda seg, bands: seg + bands),
)
"""What is derived, from what, and how, for numbers and arrays alike."""

INGREDIENTS = {source: name for name, sources, _ in DERIVATIONS for source in sources}
"""The values that are not sent on themselves, and what each goes into."""
