"""Cases on disk: those that a manifest lists, or those found in files and folders."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hemastream.flow.tube import Tube


@dataclass(frozen=True)
class LabelledCase:
    case_id: str
    diagnosis: str
    """As the manifest spells it; empty if unknown."""
    tube_names: tuple[str, ...]
    read: Callable[[], list[Tube]]
    """Reads the tubes afresh, in the order of `tube_names`."""
    files: tuple[Path, ...] = ()
