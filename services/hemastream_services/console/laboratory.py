"""What the console must know of the other services' settings to give the same answers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hemastream.flow.cases.identity import IdentityRules
from hemastream.labs.model import LabModel
from hemastream.labs.prothrombin import Calibration


@dataclass(frozen=True)
class Laboratory:
    inbox: Path
    with_scoring_settings: Callable[[LabModel], LabModel]
    prothrombin: Calibration | None
    identity: IdentityRules
    join_days: float
    screening_tube: str | None
    receivers: tuple[str, ...]
    pdf_fonts: tuple[Path, ...]
    service_names: tuple[str, ...]
