import html
import re
from pathlib import Path

import matplotlib
import pypdfium2

from hemastream.flow.report.exports.pdf import to_pdf
from hemastream.flow.report.page.frame import reissued_page
from tests.reports.signing import ordered, signed


def printed(report, page, *fonts):
    return pypdfium2.PdfDocument(to_pdf(report, reissued_page(page, report), fonts))


def text_of(document):
    return " ".join(" ".join(sheet.get_textpage().get_text_bounded() for sheet in document).split())


def test_it_holds_every_word_and_plot_of_the_page(cll):
    report = signed(ordered(cll.report), diagnosis="MCL", comment="κ <b>& {nb} **λ**")
    page, document = reissued_page(cll.page, report), printed(report, cll.page)

    body = re.sub(r"<svg.*?</svg>|<[^>]*>", " ", page.partition("<body>")[2], flags=re.DOTALL)
    text = text_of(document)
    assert [word for word in html.unescape(body).split() if word not in text] == []
    assert "κ <b>& {nb} **λ**" in text
    kinds = [each.type for sheet in document for each in sheet.get_objects()]
    assert kinds.count(pypdfium2.raw.FPDF_PAGEOBJ_IMAGE) == page.count("<svg") > 8
    assert text.count("patient 48213") == text.count("SIMULATED") == len(document)
    assert f"Page 1 of {len(document)}" in text


def test_the_same_report_gives_the_same_bytes_whenever_it_is_printed(normal):
    first = to_pdf(normal.report, normal.page)

    assert first == to_pdf(normal.report, normal.page)
    assert f"D:{normal.report.received_at:%Y%m%d%H%M%S}".encode() in first


def test_a_letter_without_a_font_is_shown_by_its_code_until_one_is_given(cll):
    report = signed(cll.report, diagnosis=None, comment="Δείγμα \N{SCRIPT SMALL G}")
    stix = Path(matplotlib.get_data_path(), "fonts", "ttf", "STIXGeneral.ttf")

    assert "Δείγμα [U+210A]" in text_of(printed(report, cll.page))
    assert report.sign_out.comment in text_of(printed(report, cll.page, stix))


def test_hebrew_runs_from_right_to_left(cll):
    report = signed(cll.report, diagnosis=None, comment="אבג")
    letters = printed(report, cll.page)[0].get_textpage()

    places = {
        letters.get_text_range(n, 1): letters.get_charbox(n)[0]
        for n in range(letters.count_chars())
    }
    assert places["א"] > places["ב"] > places["ג"]


def test_the_longest_comment_and_a_superseded_revision_are_printed_whole(cll):
    report = signed(cll.report, comment="line\n" * 300 + "w" * 497 + "END", superseded_by=9)

    text = text_of(printed(report, cll.page))
    assert text.split().count("line") == 300
    assert "END" in text
    assert "Superseded by revision 9" in text
