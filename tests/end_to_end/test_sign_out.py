"""From an order to both receivers, through a real `hemastream run`."""

import json
from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import pypdfium2

from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.simulation import simulate_case
from hemastream_schemas.reports import Report
from tests.deployment.installation import installed
from tests.deployment.workload import EVENTS
from tests.reports.receivers import TOKEN, FhirServer, LaboratorySystem
from tests.servers.server import HOST
from tests.support.orders import blood_count, order

MRN = "MRN-40417"


class Reviewer:
    def __init__(self, site):
        site.command("users", "add", "reviewer", "--no-password")
        token = site.command("users", "token", "reviewer").strip()
        self.http = httpx.Client(
            base_url=f"http://{HOST}:{site.console_port}",
            headers={"authorization": f"Bearer {token}"},
            trust_env=False,
            timeout=60,
        )

    def read(self):
        with suppress(httpx.HTTPError):
            answer = self.http.get("/api/reports/C-17").raise_for_status()
            return Report.model_validate_json(answer.content)

    def sign(self, diagnosis, comment=""):
        verdict = {"revision": self.read().revision, "diagnosis": diagnosis, "comment": comment}
        self.http.post("/api/reports/C-17/reviews", json=verdict).raise_for_status()

    def sees(self, path, text):
        with suppress(httpx.HTTPError):
            return self.http.get(path).text.count(text)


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
        for number, tube in enumerate(simulate_case("CLL", 2, events=EVENTS)):
            keywords = {"CASE NUMBER": "C-17", "PATIENT ID": MRN}
            (site.flow_inbox / f"{number}.fcs").write_bytes(tube_to_fcs(tube, keywords))
        site.wait_until(lambda: (read := reviewer.read()) and read.order and read.order.count)

        # The model's call is corrected. One receiver is down, and the other does not answer.
        acknowledge, lis.answer = lis.answer, lambda _: None
        reviewer.sign("MCL")
        site.wait_until(lambda: lis.received and reviewer.sees("/api/status", "not reaching ehr"))
        correction = site.wait_until(lambda: (read := reviewer.read()).sign_out and read)
        reviewer.sign("CLL", "FISH shows no t(11;14) & CD200 is bright.")
        site.processes["run"].kill()

        lis.answer = acknowledge
        with ehr.up():
            site.wait_until(lambda: len(lis.stored) == len(ehr.versions) == 2)
            site.wait_until(lambda: (read := reviewer.read()) and read.sign_out.number == 2)
            site.wait_until(lambda: reviewer.sees("/cases/C-17", ">Delivered<") == 2)
        amendment = reviewer.read()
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
