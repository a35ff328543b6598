"""What the console must know of the other services' settings to give the same answers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hemastream.flow.cases.identity import IdentityRules
from hemastream.labs.intake.vocabulary.site import site_for
from hemastream.labs.model import LabModel
from hemastream.labs.prothrombin import Calibration
from hemastream_services.app.settings import Settings


@dataclass(frozen=True)
class Laboratory:
    inbox: Path
    with_scoring_settings: Callable[[LabModel], LabModel]
    prothrombin: Calibration | None
    identity: IdentityRules

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            inbox=settings.intake.folder_in(settings.data_dir),
            with_scoring_settings=settings.scoring.applied_to,
            prothrombin=site_for(settings.intake.sites).prothrombin,
            identity=settings.export,
        )
