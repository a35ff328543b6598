from datetime import UTC, datetime

import pypdfium2
import pytest

from hemastream.flow.report.exports.oru import Parties, to_oru
from hemastream_services.app.housekeeping.erasure import erase_everywhere
from hemastream_services.console.store.tables import deliveries
from hemastream_services.report_composer.sending.receipts import receipt
from tests.console.harness import Site, run
from tests.gates.drawing import box, gate


@pytest.fixture
def site(data_dir):
    receivers = {name: {"url": "mllp://127.0.0.1:1"} for name in ("lis", "ehr")}
    return Site(data_dir, reports={"receivers": receivers})


@pytest.fixture
def signed(site):
    report = site.scored_case(None, "C-1", patient="P-1")
    site.store(report)
    return site.review(report, sample_accepted=True, diagnosis="CLL")


def card(site, report):
    page = site.session("reader")[0].get(f"/cases/{report.key}?revision={report.revision}").text
    return page.partition('id="deliveries"')[2].partition("</div>")[0]


def news(report, receiver, attempt, state, why=""):
    return receipt(report, receiver, attempt, state, datetime.now(UTC), why)


def test_the_case_page_gives_each_receivers_latest_news_of_that_revision(site, signed):
    assert card(site, signed).count("Not sent") == 2

    site.store(news(signed, "lis", 2, "delivered"), news(signed, "ehr", 1, "refused", "<b>No"))
    site.store(news(signed, "lis", 1, "failing"), news(signed, "lis", 0, "waiting"))
    ehr, lis = card(site, signed).split("<li>")[1:]
    assert "Refused" in ehr
    assert "&lt;b&gt;No" in ehr
    assert "Delivered" in lis

    repeated = site.repeat(signed)
    assert "is not signed, and has not been sent" in card(site, repeated)
    amended = site.review(repeated, sample_accepted=True, diagnosis="MCL")
    assert "Delivered" not in card(site, amended)

    erase_everywhere(site.settings, "C-1", "admin")
    assert site.read(lambda connection: connection.execute(deliveries.select()).all()) == []


def test_a_drawn_gate_is_in_the_pdf_and_the_oru(site):
    report = site.scored_case(None, "C-2", patient="P-1")
    drawn = gate(box("CD45", "SSC", left=0.7, top=2.5), name="κ|<λ>", tube_id=report.tubes[0].id)
    verdict = {"revision": 1, "diagnosis": "CLL", "gates": [drawn.model_dump(mode="json")]}
    site.client("reviewer").post("/api/reports/C-2/reviews", json=verdict)

    assert "gate-1^Gate κ\\F\\<λ>" in to_oru(site.compose()[-1], Parties()).decode()
    pdf = pypdfium2.PdfDocument(site.client("reader").get("/api/reports/C-2/pdf").content)
    assert "κ|<λ>" in pdf[0].get_textpage().get_text_bounded()


def test_the_api_and_the_command_give_the_same_pdf(site, signed, tmp_path):
    answer = site.client("reader").get("/api/reports/C-1/pdf")
    run("reports", "export", "C-1", "--format", "pdf", "--out", tmp_path / "report.pdf")

    assert answer.content == (tmp_path / "report.pdf").read_bytes()
    first_sheet = pypdfium2.PdfDocument(answer.content)[0].get_textpage().get_text_bounded()
    assert "Signed out by haematologist" in first_sheet
    assert ("reader", "view case") in site.audited(signed.key)
    assert site.client().get("/api/reports/C-1/pdf").status_code == 401
