"""Sets a page's blocks on sheets of A4. Lengths are in millimetres, and sizes in points."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from io import BytesIO
from itertools import groupby
from pathlib import Path

from fpdf import FPDF, FontFace
from fpdf.fonts import TTFFont

from hemastream.flow.report.exports.pdf.blocks import Block, Group, Paragraph, Plot, Table

_FONT = "dejavu"
_FONT_FILES = {"": "DejaVuSans.ttf", "B": "DejaVuSans-Bold.ttf"}
_MARGIN, _BAR_INDENT = 14, 4
_BODY_SIZE, _QUIET_SIZE, _LEADING = 8.5, 7.5, 1.35
_HEADING_SIZES = {"h1": 15, "h2": 11, "h3": 9.5}
_PLOTS_IN_A_ROW, _PLOT_HEIGHT, _CAPTION_LINE = 4, 42, 2.8
_ROOM_FOR_A_START = 26
# The colours of the page's style sheet.
_INK, _QUIET, _RULE = "#1b2430", "#4a5565", "#d5dae1"
_TONES = {"abnormal": "#a3231b", "normal": "#17663a", "review": "#7d4e00", "simulated": "#58258c"}
_TONES["superseded"] = _TONES["abnormal"]
# The usual `{nb}` could be typed in a comment. `_printable` never lets this one through.
_PAGE_COUNT = "\x01\x01"
# From Hebrew to Khmer, letters join, change places or run from right to left.
_NEEDS_SHAPING = re.compile("[\u0590-\u17ff]")

# It logs each table of each font that it trims.
logging.getLogger("fontTools").setLevel(logging.ERROR)


class Sheets(FPDF):
    def __init__(self, running_title: str, fonts: Sequence[Path]) -> None:
        super().__init__(format="A4")
        self._running_title = running_title
        for style, name in _FONT_FILES.items():
            self.add_font(_FONT, style, _matplotlib_fonts() / name)
        for number, path in enumerate(fonts):
            self.add_font(f"extra{number}", "", path)
        self.set_fallback_fonts([f"extra{n}" for n in range(len(fonts))], exact_match=False)
        self.alias_nb_pages(_PAGE_COUNT)
        self.set_lang("en-GB")
        self.set_margins(_MARGIN, _MARGIN)
        self.set_auto_page_break(True, margin=_MARGIN + 4)
        self.c_margin = 0
        self.add_page()

    def footer(self) -> None:
        self.set_xy(_MARGIN, -_MARGIN)
        self._use(_QUIET_SIZE, _QUIET)
        width = self.w - 2 * _MARGIN
        with self._shaping(""):
            self.cell(width, 3, f"Page {self.page_no()} of {_PAGE_COUNT}", align="R")
        self.set_x(_MARGIN)
        with self._shaping(self._running_title):
            self.multi_cell(width - 25, 3, self._printable(self._running_title), align="L")

    def add_blocks(self, blocks: Sequence[Block], tone: str = "") -> None:
        for number, block in enumerate(together := list(_with_plots_in_rows(blocks)), start=1):
            match block:
                case Paragraph():
                    if block.tag == "h2" and not tone:
                        self._make_room(_room_for(together[number : number + 1]) + 10)
                    self._paragraph(block, tone)
                case Table():
                    self._table(block)
                case Group():
                    self._group(block)
                case list():
                    self._plots(block)

    def _group(self, group: Group) -> None:
        if "finding" not in group.classes:
            self._make_room(_room_for([group]))
            self.add_blocks(group.blocks)
            return
        tone = _tone(group.classes) or _INK
        self.ln(2)
        top, first_page = self.y, self.page
        self.set_left_margin(_MARGIN + _BAR_INDENT)
        self.add_blocks(group.blocks, tone)
        self.set_left_margin(_MARGIN)
        top = top if self.page == first_page else _MARGIN
        with self.local_context(fill_color=tone):
            self.rect(_MARGIN, top, 1.4, self.y - top, "F")
        self.ln(2)

    def _paragraph(self, paragraph: Paragraph, tone: str) -> None:
        is_quiet, is_heading = "quiet" in paragraph.classes, paragraph.tag in _HEADING_SIZES
        size = _HEADING_SIZES.get(paragraph.tag, _QUIET_SIZE if is_quiet else _BODY_SIZE)
        warning = _tone(paragraph.classes)
        colour = warning or (is_heading and tone) or (_QUIET if is_quiet else _INK)
        is_ruled = paragraph.tag == "h2" and not tone
        self.ln(3 if is_ruled else 0.4)
        self._write(paragraph, size, colour, is_heading or bool(warning))
        self.ln(0.8)
        if is_ruled:
            self.set_draw_color(_RULE)
            self.line(_MARGIN, self.y, self.w - _MARGIN, self.y)
            self.ln(1)

    def _write(self, paragraph: Paragraph, size: float, colour: str, bold: bool) -> None:
        text, bullet = "".join(run.text for run in paragraph.runs), paragraph.bullet
        self._use(size, colour, bold)
        if _NEEDS_SHAPING.search(text):  # Only a cell puts it in order, and a cell has one style.
            with self._shaping(text):
                line = self._printable(f"{bullet} {text}".strip())
                self.multi_cell(0, _LEADING * self.font_size, line, align="L", new_x="LMARGIN")
            return
        with (
            self.text_columns(line_height=_LEADING) as column,
            column.paragraph(indent=6 if bullet else 0, bullet_string=bullet) as lines,
        ):
            for run in paragraph.runs:
                self._use(size, run.colour or colour, bold or run.bold)
                lines.write(self._printable(run.text))

    def _table(self, table: Table) -> None:
        self._use(_QUIET_SIZE, _INK)
        self.set_draw_color(_RULE)
        text = "".join(cell.text for row in table.rows for cell in row)
        with (
            self._shaping(text),
            self.table(
                borders_layout="HORIZONTAL_LINES",
                first_row_as_headings=False,
                line_height=3.6,
                padding=(0.5, 3, 0.5, 0),
                v_align="TOP",
            ) as drawn,
        ):
            for cells in table.rows:
                row = drawn.row()
                for cell in cells:
                    row.cell(
                        self._printable(cell.text),
                        align="RIGHT" if cell.is_number else "LEFT",
                        style=FontFace(emphasis="BOLD" if cell.bold else None),
                        colspan=cell.columns,
                    )
        self.ln(2)

    def _plots(self, plots: Sequence[Plot]) -> None:
        self._make_room(_PLOT_HEIGHT + 3 * _CAPTION_LINE)
        width, top = self.epw / _PLOTS_IN_A_ROW, self.y + 1
        bottom = top
        for number, plot in enumerate(plots):
            left = self.l_margin + number * width
            self._use(_QUIET_SIZE - 1, _QUIET)
            svg = re.sub('font-family="[^"]*"', f'font-family="{_FONT}"', plot.svg)
            self.image(
                BytesIO(svg.encode()), left, top, width, _PLOT_HEIGHT, keep_aspect_ratio=True
            )
            self.set_xy(left + 6, top + _PLOT_HEIGHT)
            self.multi_cell(width - 6, _CAPTION_LINE, self._printable(plot.caption), align="C")
            bottom = max(bottom, self.y)
        self.set_y(bottom + 1)

    def _make_room(self, height: float) -> None:
        if self.will_page_break(height):
            self.add_page()

    def _use(self, size: float, colour: str, bold: bool = False) -> None:
        self.set_font(_FONT, "B" if bold else "", size)
        self.set_text_color(colour)

    @contextmanager
    def _shaping(self, text: str) -> Iterator[None]:
        """It is slow, so only the text that needs it gets it."""
        before = self.text_shaping
        self.set_text_shaping(bool(_NEEDS_SHAPING.search(text)), direction="ltr")
        yield
        self.text_shaping = before

    def _printable(self, text: str) -> str:
        """A letter that no font has is written as its code: a name must not silently lose one."""
        fonts = [
            font
            for font in self.fonts.values()
            if isinstance(font, TTFFont) and (font is self.current_font or "extra" in font.fontkey)
        ]
        return "".join(
            letter
            if letter == "\n" or any(ord(letter) in font.cmap for font in fonts)
            else f"[U+{ord(letter):04X}]"
            for letter in unicodedata.normalize("NFC", text.replace("\r", ""))
        )


def _matplotlib_fonts() -> Path:
    """Its DejaVu Sans has Latin, Greek, Cyrillic, Arabic and Hebrew. Importing it takes long."""
    package = find_spec("matplotlib")
    assert package
    assert package.origin
    return Path(package.origin).parent / "mpl-data" / "fonts" / "ttf"


def _with_plots_in_rows(blocks: Sequence[Block]) -> Iterator[Block | list[Plot]]:
    for are_plots, alike in groupby(blocks, lambda block: isinstance(block, Plot)):
        if are_plots:
            plots = [block for block in alike if isinstance(block, Plot)]
            yield from (
                plots[n : n + _PLOTS_IN_A_ROW] for n in range(0, len(plots), _PLOTS_IN_A_ROW)
            )
        else:
            yield from alike


def _room_for(blocks: Sequence[Block | list[Plot]]) -> float:
    """Enough that a heading is not parted from its text, nor the text from its plots."""
    inner = [each for block in blocks if isinstance(block, Group) for each in block.blocks]
    return _ROOM_FOR_A_START + _PLOT_HEIGHT * any(isinstance(each, Plot) for each in inner)


def _tone(classes: frozenset[str]) -> str:
    return next((colour for name, colour in _TONES.items() if name in classes), "")
