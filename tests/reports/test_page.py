import io
import re
import shutil
from base64 import b64decode
from hashlib import sha256
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import sync_playwright

from hemastream.errors import InputError
from hemastream.flow.report import dot_plot
from hemastream.flow.report.page.plots import COLOURS
from hemastream_schemas.base import Patient
from tests.reports.cases import recomposed
from tests.support.availability import unavailable

MARKUP = '</title><b id="injected">' + "x" * 120


def test_the_page_is_fixed_by_its_case_and_known_by_its_hash(model, cll):
    assert recomposed(cll, model).page == recomposed(cll, model).page
    assert cll.report.html == sha256(cll.page.encode()).hexdigest()


def test_the_page_says_once_what_it_is_not(cll):
    assert cll.page.count("certified medical device") == 1
    assert cll.report.simulated
    assert "trained on simulated cases" in cll.page


def test_the_page_shows_every_vote_and_both_kinds_of_trust(cll):
    assert len(re.findall(r"<td>L[123] ", cll.page)) == len(cll.report.diagnosis.votes)
    assert "Calibrated trust" in cll.page
    assert "Self-competence" in cll.page


def test_every_printed_sheet_names_its_case_and_patient(cll):
    escaped = re.search(r'@bottom-left { content: "(.*?)"', cll.page)[1]
    title = "".join(chr(int(code, 16)) for code in escaped.split("\\")[1:])
    assert title == "Case SIM-001, patient 48213, revision 1, preliminary. SIMULATED"


def test_on_a_phone_the_page_fits_fetches_nothing_and_keeps_text_as_text(model, cll):
    chromium = shutil.which("chromium") or unavailable("needs Chromium")
    changes = {"case_id": MARKUP, "patient": Patient(id=MARKUP), "problems": (MARKUP,)}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 360, "height": 700})
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.set_content(recomposed(cll, model, **changes).page)
        assert page.inner_text("h1") == f"Case {MARKUP}"
        assert page.locator("#injected, script").count() == 0
        assert page.locator("svg").count() >= 3
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert [url for url in fetched if not url.startswith("data:")] == []


def test_a_plot_colours_the_population_where_its_events_are(model, cll):
    clone = cll.report.diagnosis.populations[0]
    svg = dot_plot(model.panel, cll.prepared, cll.report.diagnosis, clone.tube, "CD19", "SSC")
    raster = ElementTree.fromstring(svg).find("{*}image").get("href").partition(",")[2]
    pixels = np.array(Image.open(io.BytesIO(b64decode(raster))).convert("RGB"))
    rows, columns = np.nonzero((pixels == ImageColor.getrgb(COLOURS[0])).all(axis=2))
    tube, mask = cll.prepared.tubes[clone.tube], cll.prepared.mask(clone)
    assert set(zip(columns, 255 - rows, strict=True)) == set(
        zip(tube["CD19"][mask], tube["SSC"][mask], strict=True)
    )


@pytest.mark.parametrize("choice", [("9", "CD19", "SSC"), ("1", "CD19", "CD3")])
def test_a_plot_of_what_was_not_measured_is_refused(model, cll, choice):
    with pytest.raises(InputError, match=r"only 1, 2, 3|markers of tube 1"):
        dot_plot(model.panel, cll.prepared, cll.report.diagnosis, *choice)
