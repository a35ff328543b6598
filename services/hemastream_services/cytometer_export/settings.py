"""The `[export]` settings."""

from pathlib import Path

from pydantic import NonNegativeFloat, PositiveFloat

from hemastream.flow.identity import IdentityRules
from hemastream_services.section import Section


class ExportSettings(Section, IdentityRules):
    folder: Path | None = None
    """Where the cytometers export to. By default `inbox/flow` in the data folder."""
    quiet_seconds: NonNegativeFloat = 0.15
    """How long a file must stay unchanged. It can be short: the reader checks completeness."""
    patience_seconds: PositiveFloat = 30
    """How long an unreadable file must stay unchanged before it becomes a dead letter."""
