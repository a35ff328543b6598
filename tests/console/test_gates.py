"""Gates from the API and the review form into the signed report, on a case with no model."""

import html
import json
import re

import pytest

from hemastream.flow.tube import stains_of
from hemastream_schemas.gates import MOST_GATES, MOST_POLYGONS, MOST_VERTICES
from hemastream_schemas.topics import FLOW_REVIEWS
from hemastream_services.console import gating
from tests.gates.drawing import box, gate

BASE = "/api/reports/C1"
NAME = "<i>Clone</i> & <!--/gates-->"


@pytest.fixture
def case(site):
    return site.scored_case(None, "C1")


@pytest.fixture
def clone(case):
    tube = next(each for each in case.tubes if "Kappa" in stains_of(each.description))
    drawn = gate(box("CD19", "SSC", left=0.7, top=2.5), name=NAME, tube_id=tube.id)
    return drawn.model_dump(mode="json")


def sign(site, *gates, **verdict):
    verdict = {"revision": 1, "diagnosis": "CLL", "gates": gates} | verdict
    return site.client("reviewer").post(f"{BASE}/reviews", json=verdict)


def in_form(page):
    return json.loads(html.unescape(re.search(r'name="gates_json" value="(.*?)"', page)[1]))


def test_a_case_without_a_model_is_plotted_and_gated(site, clone):
    client = site.client("reader")
    tube = client.get(f"{BASE}/tubes/{clone['tube_id']}").json()
    assert {plot[axis] for plot in tube["plots"] for axis in "xy"} == set(tube["axes"])
    axes = {"x": "Kappa", "y": "Lambda"}
    plain = client.get(f"{BASE}/plot", params=axes | {"tube": tube["name"]})
    coloured = client.get(
        f"{BASE}/tubes/{tube['id']}/plot", params=axes | {"gate": json.dumps(clone)}
    )
    assert "Lambda against Kappa" in plain.text
    assert "Lambda against Kappa" in coloured.text != plain.text
    measured = client.post(f"{BASE}/gates", json=clone).json()["gate"]
    assert measured["light_chains"]["restriction"] == "lambda"
    assert measured["share"] == measured["events"] / tube["leucocytes"]


def test_the_server_measures_a_signed_gate_for_the_json_the_page_and_fhir(site, clone):
    client = site.client("reader")
    measured = client.post(f"{BASE}/gates", json=clone).json()
    assert sign(site, clone | {"share": 0.001, "events": 1, "tube": "9"}).status_code == 201
    site.compose()
    assert client.get(BASE).json()["sign_out"]["gates"] == [measured["gate"]]
    observed = {each["id"]: each for each in client.get(f"{BASE}/fhir").json()["contained"]}
    share = observed["gate-1"]["valueQuantity"]["value"]
    assert share == pytest.approx(100 * measured["gate"]["share"], abs=0.05)
    page = client.get(f"{BASE}/html").text
    assert all(each in page for each in (html.escape(NAME), measured["size"], "<polygon"))
    assert NAME not in page

    assert sign(site, revision=2, comment="Without the gate.").status_code == 201
    site.compose()
    assert measured["size"] not in client.get(f"{BASE}/html").text
    superseded = client.get(f"{BASE}/html?revision=2").text
    assert all(each in superseded for each in ("Superseded", measured["size"], "<polygon"))


def test_a_gate_that_was_measured_outlives_its_events(site, case, clone):
    sign(site, clone)
    site.resources.event_store.delete(chunk for tube in case.tubes for chunk in tube.chunks)
    (signed,) = site.compose()
    assert signed.sign_out.gates[0].events > 1_000
    assert "plots could not be drawn" in site.client("reader").get(f"{BASE}/html").text

    gating._opened.cache_clear()
    assert "no longer kept" in sign(site, clone | {"within": "B"}, revision=2).text
    sign(site, clone, revision=2, diagnosis="MBL")
    assert site.compose()[0].sign_out.gates == signed.sign_out.gates


def test_a_rejected_sample_has_no_gates(site, clone):
    sign(site, clone, sample_accepted=False)
    assert site.compose()[0].sign_out.gates == ()


def test_gates_beyond_the_limits_or_the_case_are_refused_by_name(site, clone):
    (polygon,) = clone["polygons"]
    refused = {
        f"at most {MOST_GATES}": [clone | {"name": str(n)} for n in range(MOST_GATES + 1)],
        f"at most {MOST_POLYGONS}": [clone | {"polygons": [polygon] * (MOST_POLYGONS + 1)}],
        f"at most {MOST_VERTICES}": [
            clone | {"polygons": [polygon | {"vertices": [[1, 1]] * (MOST_VERTICES + 1)}]}
        ],
        "Two gates are named": [clone, clone],
        "not in this revision": [clone | {"tube_id": "1"}],
        "Choose two of the channels": [clone | {"polygons": [polygon | {"x": "CD999"}]}],
    }
    for reason, gates in refused.items():
        answer = sign(site, *gates)
        assert (answer.status_code, reason in answer.text) == (422, True), answer.text
    assert site.published(FLOW_REVIEWS) == []


def test_the_largest_gates_fit_in_a_form_and_survive_its_refusal(site, case, clone):
    vertices = [[-0.123 + n / 10, 10.123 - n % 2] for n in range(MOST_VERTICES)]
    polygons = [{"x": "CD19", "y": "SSC", "vertices": vertices}] * MOST_POLYGONS
    gates = [clone | {"name": "κ" * 59 + str(n), "polygons": polygons} for n in range(MOST_GATES)]
    client, csrf = site.session("reviewer")
    form = {"csrf": csrf, "revision": 1, "gates_json": json.dumps(gates), "comment": "κ" * 2000}
    answer = client.post(f"/cases/{case.key}/review", data=form)
    assert "needs a diagnosis" in answer.text
    assert in_form(answer.text) == gates


def test_an_amendment_is_offered_the_gates_whose_tubes_are_unchanged(site, case, clone):
    other = next(tube for tube in case.tubes if tube.id != clone["tube_id"])
    sign(site, clone, clone | {"name": "Elsewhere", "tube_id": other.id})
    (signed,) = site.compose()
    rerun = [t.model_copy(update={"id": "rerun"}) if t == other else t for t in case.tubes]
    site.repeat(signed.unreviewed().model_copy(update={"tubes": tuple(rerun)}))
    page = site.session("reviewer")[0].get(f"/cases/{case.key}").text
    assert in_form(page) == [clone]
    assert "“Elsewhere” is left out" in page
