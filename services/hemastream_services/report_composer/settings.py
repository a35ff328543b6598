"""The `[reports]` settings."""

from pathlib import Path

from pydantic import Field, FilePath

from hemastream_services.common.section import Section
from hemastream_services.report_composer.receivers import Receiver, ReceiverName


class ReportSettings(Section):
    folder: Path | None = None
    """Where each case's latest report is written. By default `reports` in the data folder."""
    order_days: float = Field(default=14, gt=0, le=366)
    """How long after its last message an order waits for its tubes."""
    pdf_fonts: tuple[FilePath, ...] = ()
    """For the letters that the PDF's own font lacks, such as Chinese ones."""
    receivers: dict[ReceiverName, Receiver] = Field(default_factory=dict)
    """The systems to which signed reports are sent."""
    facility: str = ""
    """This laboratory, as its receivers know it."""

    def folder_in(self, data_dir: Path) -> Path:
        return self.folder or data_dir / "reports"
