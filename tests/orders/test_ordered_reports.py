"""An order and its clone count on a report, before and after sign-out."""

from datetime import UTC, datetime, timedelta

import pytest

from hemastream.flow.report.clone_count import clone_count
from hemastream.flow.report.exports.fhir import to_fhir
from hemastream.flow.simulation import simulate_case
from hemastream.labs.intake.files import read_results
from hemastream_schemas.base import Patient
from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.orders import BloodCount, OrderedCase
from hemastream_schemas.overview import AbnormalPopulation, Disagreement, Overview
from tests.console.harness import Site
from tests.support.orders import COLLECTED, order

ORDER = read_results(order(name="<b>Placeholder^Ann")).orders[0].order


def counted(wbc, lymphocytes=None, **changes):
    count = BloodCount(
        wbc=wbc, lymphocytes=lymphocytes, collected_at=COLLECTED - timedelta(hours=1)
    )
    return ORDER.model_copy(update={"count": count, **changes})


def overview(*shares, kind="light_chain_restriction", **fields):
    findings = [AbnormalPopulation(kind=kind, share=share, tube="1") for share in shares]
    return Overview(tubes=(), lineages={"lymphocytes": 0.5}, findings=findings, **fields)


@pytest.mark.parametrize(
    ("shares", "wbc", "lymphocytes", "value", "level"),
    [
        ([0.4], 12, None, 4.8, "below"),
        ([0.4], 12.5, 6.5, 5, "reached"),
        ([0.2, 0.2], 20, None, 8, "reached"),
        ([0.4], 12, 7, 4.8, "uncertain"),
    ],
)
def test_the_count_is_held_against_five(shares, wbc, lymphocytes, value, level):
    found = clone_count(overview(*shares), counted(wbc, lymphocytes))
    assert (found.value, found.level) == (value, level)
    assert f"WBC of {wbc} ×10⁹/L collected 2026-03-02 07:30 UTC" in found.statement
    assert "SLL" in found.statement


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"is_blood": False}, "blood only"),
        ({"is_blood": None}, "does not say"),
        ({"collected_at": None}, "no collection time"),
        ({"cancelled": True}, "order was cancelled"),
        ({"count": None, "no_count": "it is late"}, "it is late"),
    ],
)
def test_a_count_that_cannot_be_given_says_why(changes, reason):
    found = clone_count(overview(0.4), counted(20, **changes))
    assert (found.value, reason in found.statement) == (None, True)


def test_only_a_clone_of_b_cells_in_tubes_that_agree_is_counted():
    assert clone_count(overview(0.4, kind="excess_blasts"), counted(20)) is None
    doubted = overview(0.4, disagreements=[Disagreement(lineage="B", shares={})])
    assert clone_count(doubted, counted(20)).value is None


@pytest.mark.parametrize(("lymphocytes", "value"), [(None, None), (4, None), (19, 12)])
def test_tubes_without_granulocytes_give_a_count_only_if_the_blood_has_few_too(lymphocytes, value):
    lineages = {"lymphocytes": 0.99, "granulocytes": 0.001}
    separated = overview(0.6).model_copy(update={"lineages": lineages})
    assert clone_count(separated, counted(20, lymphocytes)).value == value


@pytest.fixture(scope="module")
def tubes():
    return simulate_case("CLL", 100, events=3_000)


@pytest.fixture
def site(data_dir):
    return Site(data_dir)


@pytest.fixture
def diagnosed(site, tubes):
    report = site.reported(None, tubes, "C-17")
    return CaseDiagnosed(
        **{name: value for name, value in report if name != "kind"} | {"revision": 2}
    )


def ordered(revision, order):
    return OrderedCase(
        id=str(revision),
        case_id="C-17",
        revision=revision,
        order=order,
        received_at=datetime.now(UTC),
    )


def page_of(site, report):
    return site.resources.event_store.get(report.html).decode()


def test_an_order_shows_on_the_page_in_fhir_and_in_the_console(site, diagnosed):
    (report,) = site.compose(ordered(1, counted(40)), diagnosed)
    assert (report.patient, report.clone_count.level) == (ORDER.patient, "reached")
    console = site.session("reviewer")[0].get(f"/cases/{report.key}").text
    for page in (page_of(site, report), console):
        assert "&lt;b&gt;Placeholder, Ann" in page
        assert "Example, Doctor" in page
    assert report.clone_count.statement in page_of(site, report)
    resource = to_fhir(report)
    parts = {f"#{each['id']}": each for each in resource["contained"]}
    assert parts[resource["basedOn"][0]["reference"]]["identifier"][0]["value"] == "PL-1"
    assert parts[resource["specimen"][0]["reference"]]["type"] == {"text": "Whole blood"}
    assert parts["#clone-count"]["valueQuantity"]["value"] == report.clone_count.value
    assert parts["#wbc"]["effectiveDateTime"] == "2026-03-02T07:30:00+00:00"


def test_a_changed_count_leaves_the_signed_revision_and_asks_for_a_new_signature(site, diagnosed):
    _, first = site.compose(diagnosed, ordered(1, counted(40)))
    signed = site.review(first, diagnosis="CLL")
    assert not site.compose(ordered(1, counted(40)), ordered(2, counted(40, visit="unseen")))
    (reopened,) = site.compose(ordered(3, counted(4)))
    assert (reopened.sign_out, reopened.clone_count.level) == (None, "below")
    assert "changed since this case was reviewed" in page_of(site, reopened)
    assert "<svg" in page_of(site, reopened)
    kept = site.client("reviewer").get(f"/api/reports/{signed.key}?revision={signed.revision}")
    assert kept.json()["order"]["count"]["wbc"] == 40
    amended = site.review(reopened, diagnosis="MBL")
    assert (amended.sign_out.status, amended.order.count.wbc) == ("corrected", 4)
    assert not any("changed since" in each for each in amended.cautions)
    other = site.review(amended, diagnosis="MCL").clone_count
    assert "range of MBL" in amended.clone_count.statement.removeprefix(other.statement)
    assert (other.value, other.level) == (amended.clone_count.value, None)


def test_a_tube_that_names_another_patient_takes_the_name_off_at_once(site, diagnosed):
    site.compose(ordered(1, counted(40)), diagnosed)
    other = diagnosed.model_copy(update={"id": "2", "revision": 3, "patient": Patient(id="P2")})
    (report,) = site.compose(other)
    assert (report.patient.id, report.order, report.clone_count) == ("P2", None, None)
    assert "order" in report.review_reasons
    assert "Placeholder" not in page_of(site, report) + report.model_dump_json()
    assert "another patient" in to_fhir(site.review(report, diagnosis="CLL"))["conclusion"]


def test_an_order_that_leaves_takes_its_patient_along(site, diagnosed):
    plain, _, last = site.compose(
        diagnosed, ordered(1, counted(40, cancelled=True)), ordered(2, None)
    )
    assert (last.patient, last.cautions) == (None, plain.cautions)
    assert last.review_reasons == plain.review_reasons
