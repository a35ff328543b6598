"""A report's page as a PDF.

`blocks` reads the rendered page, so the two cannot differ in a word, and `sheets` sets it on A4.
"""

from collections.abc import Sequence
from pathlib import Path

from hemastream.flow.report.exports.pdf.blocks import read_blocks
from hemastream.flow.report.page.frame import running_title
from hemastream_schemas.reports import Report


def to_pdf(report: Report, page: str, fonts: Sequence[Path] = ()) -> bytes:
    """The same arguments give the same bytes. `fonts` supply what DejaVu Sans lacks."""
    # fpdf2 is slow to load, and most processes never need it.
    from hemastream.flow.report.exports.pdf.sheets import Sheets

    sheets = Sheets(running_title(report), fonts)
    sheets.set_creation_date(report.sign_out.at if report.sign_out else report.received_at)
    sheets.add_blocks(read_blocks(page))
    return bytes(sheets.output())
