"""The `[reports]` settings."""

from pathlib import Path

from pydantic import Field

from hemastream_services.common.section import Section


class ReportSettings(Section):
    folder: Path | None = None
    """Where each case's latest report is written. By default `reports` in the data folder."""
    order_days: float = Field(default=14, gt=0, le=366)
    """How long after its last message an order waits for its tubes."""

    def folder_in(self, data_dir: Path) -> Path:
        return self.folder or data_dir / "reports"
