"""From an order to both receivers, through a real `hemastream run`."""

import json
from base64 import b64decode
from datetime import UTC, datetime

import pypdfium2

from tests.deployment.installation import installed
from tests.deployment.signing import Reviewer, export_case
from tests.reports.receivers import TOKEN, FhirServer, LaboratorySystem
from tests.support.orders import blood_count, order

CASE, MRN = "C-17", "MRN-40417"


def test_each_signed_revision_is_stored_once_through_a_kill_and_an_outage(
    tmp_path, model_dir, monkeypatch
):
    lis, ehr, now = LaboratorySystem(), FhirServer(), datetime.now(UTC)
    receivers = {"lis": {"url": lis.url}, "ehr": {"url": ehr.url, "token": TOKEN}}
    monkeypatch.setenv("HEMASTREAM_REPORTS_RECEIVERS", json.dumps(receivers))

    with lis.up(), installed(tmp_path, model_dir) as site:
        reviewer = Reviewer(site)
        assert site.accepts(order(patient=MRN, collected=now, sent=now))
        assert site.accepts(blood_count(40, MRN, collected=now, sent=now))
        export_case(site, CASE, MRN)
        site.wait_until(lambda: (read := reviewer.read(CASE)) and read.order and read.order.count)

        # The model's call is corrected. One receiver is down, and the other does not answer.
        acknowledge, lis.answer = lis.answer, lambda _: None
        assert reviewer.sign(CASE, "MCL")
        site.wait_until(lambda: lis.received and reviewer.sees("/api/status", "not reaching ehr"))
        correction = site.wait_until(lambda: (read := reviewer.read(CASE)).sign_out and read)
        assert reviewer.sign(CASE, "CLL", "FISH shows no t(11;14) & CD200 is bright.")
        site.processes["run"].kill()

        lis.answer = acknowledge
        with ehr.up():
            site.wait_until(lambda: len(lis.stored) == len(ehr.versions) == 2)
            site.wait_until(lambda: (read := reviewer.read(CASE)) and read.sign_out.number == 2)
            site.wait_until(lambda: reviewer.sees("/cases/C-17", ">Delivered<") == 2)
        amendment = reviewer.read(CASE)
        pdf = reviewer.http.get("/api/reports/C-17/pdf").content
        assert site.listed("dead-letters", "list") == []

    ids = [correction.id, amendment.id]
    assert len(lis.received) > 2, "the unanswered message was sent again"
    assert len({str(each) for each in lis.received}) == 2, "a repeat has the same bytes"
    assert [str(each.segment("MSH")(10)) for each in lis.stored] == [each[:20] for each in ids]
    assert lis.statuses == ["F", "C"]
    assert [each["identifier"][-1]["value"] for each in ehr.versions] == ids
    assert (ehr.statuses, len(ehr.resources)) == (["final", "corrected"], 1)
    for message, resource, diagnosis in zip(lis.stored, ehr.versions, ("MCL", "CLL"), strict=True):
        results = {str(obx(3)(1)(1)): str(obx(5)) for obx in message.segments("OBX")}
        assert results["diagnosis"] == resource["conclusionCode"][0]["text"] == diagnosis
        assert float(results["clone-count"]) == amendment.clone_count.value > 5
        assert f"|{MRN}^^^HOSP||Placeholder^Ann|" in str(message.segment("PID"))
        assert str(message.segment("OBR")(2)) == "PL-1"
        assert resource["subject"]["identifier"]["value"] == MRN
    assert b64decode(results["report"].rpartition("^")[2]) == pdf
    assert b64decode(resource["presentedForm"][0]["data"]) == pdf
    assert "no t(11;14) &" in pypdfium2.PdfDocument(pdf)[0].get_textpage().get_text_bounded()
