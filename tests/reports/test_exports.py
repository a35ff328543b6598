import io
import json
from base64 import b64decode

import flowio
import numpy as np
import pytest
from fhir.resources.R4B.diagnosticreport import DiagnosticReport
from hypothesis import given
from hypothesis import strategies as st

from hemastream.flow.fcs import read_tube
from hemastream.flow.linear import linear_events
from hemastream.flow.report import report_stem, to_fcs, to_fhir, write_report
from hemastream.flow.report.exports.files import safe_name
from hemastream.flow.simulation import simulate_cohort, write_cohort
from hemastream_schemas.reports import Report
from tests.reports.cases import recomposed, unscored
from tests.support.command import hemastream


def test_the_fhir_report_is_valid_and_carries_the_page(cll):
    resource = to_fhir(cll.report, cll.page)
    valid = DiagnosticReport.model_validate_json(json.dumps(resource))
    assert (valid.status, valid.subject.identifier.value) == ("preliminary", "48213")
    assert {f"#{each.id}" for each in valid.contained} == {each.reference for each in valid.result}
    assert "simulated" in valid.conclusion
    assert valid.meta.security[0].code == "HTEST"
    assert b64decode(resource["presentedForm"][0]["data"]).decode() == cll.page


def test_fhir_tells_incomplete_and_unscored_cases_from_results(model, normal):
    reports = {
        "partial": recomposed(normal, model, status="incomplete").report,
        "registered": unscored(normal, "conflict", "Two patients.").report,
    }
    for status, report in reports.items():
        assert DiagnosticReport.model_validate(to_fhir(report)).status == status


def test_an_exported_tube_is_the_original_with_a_population_channel(cll):
    clone = cll.report.diagnosis.populations[0]
    content = to_fcs(cll.report, cll.prepared, clone.tube)
    other_reader = flowio.FlowData(io.BytesIO(content))
    assert other_reader.pnn_labels[-1] == "Population"
    assert np.array_equal(other_reader.as_array()[:, -1] == 1, cll.prepared.mask(clone))
    original = linear_events(cll.prepared.tubes[clone.tube].source)
    assert np.allclose(linear_events(read_tube(content))[:, :-1], original, atol=0.1)


def test_the_latest_revision_wins_in_whatever_order_they_come(model, cll, tmp_path):
    for revision in (1, 3, 2):
        composed = recomposed(cll, model, revision=revision)
        page = write_report(tmp_path, composed.report, composed.page)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["SIM-001.html", "SIM-001.json"]
    assert Report.model_validate_json(page.with_suffix(".json").read_bytes()).revision == 3
    assert "Revision 3" in page.read_text(encoding="utf-8")


def test_another_cases_file_is_never_overwritten(cll, tmp_path):
    write_report(tmp_path, cll.report, cll.page)
    (tmp_path / "SIM-001.json").rename(tmp_path / "sim-001.json")  # as Windows would find it
    assert report_stem(tmp_path, "sim-001").name != "sim-001"


@given(st.text(max_size=300), st.text(max_size=300))
def test_any_case_id_gives_its_own_harmless_file_name(one, other):
    name = safe_name(one)
    assert name.isascii()
    assert 0 < len(name) < 100
    assert not set(name) & set('./\\:*?"<>| \0')
    assert (name == safe_name(other)) == (one == other)


@pytest.mark.parametrize("device", ["NUL", "com1"])
def test_a_windows_device_is_no_file_name(device):
    assert safe_name(device) != device


def test_the_command_exports_every_sound_case_and_names_the_others(model, tmp_path):
    manifest = write_cohort(simulate_cohort(2, 7, events=2000), tmp_path / "in")
    (tmp_path / "in" / "SIM-7-0001_tube2.fcs").write_bytes(b"FCS3.1")
    model.save(tmp_path / "model")
    arguments = (manifest, "--model", tmp_path / "model", "--out", tmp_path / "out")
    done = hemastream("flow", "export", *arguments, check=False)
    assert done.returncode == 1
    assert "SIM-7-0001_tube2.fcs" in done.stderr
    assert {path.name.removeprefix("SIM-7-0002.") for path in (tmp_path / "out").iterdir()} == {
        *("html", "json", "fhir.json", "tube-1.fcs", "tube-2.fcs", "tube-3.fcs")
    }
