"""The `[export]` settings."""

from pathlib import Path

from pydantic import NonNegativeFloat, PositiveFloat

from hemastream.flow.cases.identity import IdentityRules, names_only_a_tube
from hemastream_services.common.section import Section


class ExportSettings(Section, IdentityRules):
    folder: Path | None = None
    """Where the cytometers export to. By default `inbox/flow` in the data folder."""
    quiet_seconds: NonNegativeFloat = 0.15
    """How long a file must stay unchanged. It can be short: the reader checks completeness."""
    patience_seconds: PositiveFloat = 30
    """How long an unreadable file must stay unchanged before it becomes a dead letter."""
    shares_event_store: bool = False
    """On Kafka: this machine has tile-qc's event store, so events need not pass the broker."""

    def folder_in(self, data_dir: Path) -> Path:
        return self.folder or data_dir / "inbox" / "flow"

    def name_of(self, file: Path, data_dir: Path) -> Path:
        """A file's path as the watcher sees it. One from elsewhere keeps only a case's folder."""
        file = file.parent.resolve() / file.name
        watched = self.folder_in(data_dir).resolve()
        if file.is_relative_to(watched):
            return file.relative_to(watched)
        if self.file_pattern:
            return file
        return Path(file.parent.name if names_only_a_tube(file) else "", file.name)
