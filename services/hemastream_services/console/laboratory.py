"""What the console must know of the other services' settings to give the same answers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hemastream.flow.identity import IdentityRules
from hemastream.labs.intake.site import site_for
from hemastream.labs.prothrombin import Calibration
from hemastream_services.settings import Settings


@dataclass(frozen=True)
class Laboratory:
    inbox: Path
    alert_threshold: float | None
    apl_prevalence: float | None
    prothrombin: Calibration | None
    identity: IdentityRules

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            inbox=settings.intake.folder_in(settings.data_dir),
            alert_threshold=settings.scoring.alert_threshold,
            apl_prevalence=settings.scoring.apl_prevalence,
            prothrombin=site_for(settings.intake.sites).prothrombin,
            identity=settings.export,
        )
