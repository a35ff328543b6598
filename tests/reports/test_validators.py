"""What is sent, before HAPI's validators."""

import orjson

from hemastream.flow.report import to_fhir
from hemastream.flow.report.exports.oru import Parties, to_oru
from hemastream_services.report_composer.sending.fhir import resource_for
from tests.reports.signing import ordered, signed
from tests.servers.hapi import errors_in


def test_hapi_accepts_every_status_and_refuses_what_is_broken(real_servers, cll, normal, tmp_path):
    report = ordered(cll.report)
    reports = {
        "preliminary": cll.report,
        "partial": ordered(cll.report, clone=None).model_copy(update={"status": "incomplete"}),
        "registered": report.model_copy(update={"diagnosis": None, "overview": None}),
        "final": signed(report, comment="κ|λ <b>\nsecond line\x0b\x00"),
        "corrected": signed(ordered(cll.report, clone=0), 2, "MCL"),
        "cancelled": signed(report, 3, None),
    }
    files = {"exported.json": orjson.dumps(to_fhir(normal.report, normal.page))}
    for status, each in reports.items():
        resource = resource_for(each, "HAEM", {"HOSP": "urn:oid:2.999.1"}, b"%PDF")
        assert resource["status"] == status
        files[f"{status}.json"] = orjson.dumps(resource)
        files[f"{status}.hl7"] = to_oru(each, Parties(), b"%PDF")
    files["broken.json"] = files["final.json"].replace(b'"status":"final"', b'"status":"signed"')
    files["broken.hl7"] = files["final.hl7"].replace(b"|19500203|", b"|3 February|")
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    errors = errors_in(tmp_path / name for name in files)

    assert "signed" in " ".join(errors.pop("broken.json"))
    assert "3 February" in " ".join(errors.pop("broken.hl7"))
    assert errors == {}
