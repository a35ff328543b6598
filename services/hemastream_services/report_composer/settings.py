"""The `[reports]` settings."""

from pathlib import Path

from hemastream_services.common.section import Section


class ReportSettings(Section):
    folder: Path | None = None
    """Where each case's latest report is written. By default `reports` in the data folder."""

    def folder_in(self, data_dir: Path) -> Path:
        return self.folder or data_dir / "reports"
