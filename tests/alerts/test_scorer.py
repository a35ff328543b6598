import pytest

from hemastream.labs.intake.files import read_results
from hemastream.labs.model import LabModel
from hemastream.model_store import ModelStore
from hemastream.runtime.embedded.runner import EmbeddedRunner
from hemastream.runtime.serving.host import Host
from hemastream.runtime.stages.stage import Outcome
from hemastream_services.aipal_scorer.removal import records_of
from hemastream_services.aipal_scorer.service import PatientResults, Scorer, build
from hemastream_services.aipal_scorer.settings import ScoringSettings
from hemastream_services.app.catalogue import ROUTES
from hemastream_services.common.resources import Resources
from tests.admissions.messages import at, hl7
from tests.admissions.test_merging import A, B, C, merge, under
from tests.admissions.ward import result
from tests.support.waiting import wait_until

COUNT = {
    "WBC_G_L": 1.5,
    "Hb_g_L": 85,
    "MCV_fL": 88,
    "MCHC_g_L": 355,
    "Platelets_G_L": 18,
    "Lymphocytes_percent": 45,
    "Monocytes_percent": 3,
}


def test_the_bundled_model_asks_for_coagulation_then_alerts_and_ignores_a_repeat(tmp_path):
    scorer = Scorer(ScoringSettings(), ModelStore(tmp_path))
    first = scorer.handle(result(0, COUNT), None)
    stored = PatientResults.model_validate_json(first.state.model_dump_json())
    second = scorer.handle(result(1, {"Fibrinogen_g_L": 0.8, "INR": 1.5}), stored)
    scores = [*first.messages, *second.messages]
    assert [score.assessment.action for score in scores] == ["order_coagulation", "apl_alert"]
    assert scorer.handle(result(0, COUNT), second.state) == Outcome()


@pytest.mark.parametrize(
    ("versions", "sent_last", "is_doubted"),
    [
        (["F 2", "C 0.7", "C 3.8", "C 0.7"], 9, True),
        (["F 0.7", "D ", "F 0.7"], 9, True),
        (["F 2", "C 0.7", "C 3.8", "C 0.7"], 2, False),
        (["F 2", "C 0.7", "C 0.7"], 9, False),
        (["F 2", "C 0.7", "F 2"], 9, False),
    ],
)
def test_a_resend_that_may_be_a_correction_back_leaves_a_dead_letter(
    tmp_path, versions, sent_last, is_doubted
):
    scorer, state = Scorer(ScoringSettings(), ModelStore(tmp_path)), None
    for sent, version in zip([*range(1, len(versions)), sent_last], versions, strict=True):
        status, value = version.split(" ")
        message = hl7({"FIB": value}, status, sent=sent)
        outcome = scorer.handle(*read_results(message, received_at=at(10)).results, state)
        state = outcome.state or state
    assert outcome.state is None
    assert ["Fibrinogen_g_L" in each.reason for each in outcome.messages] == [True] * is_doubted


def test_a_sites_prevalence_reaches_the_model(tmp_path):
    scorer = Scorer(ScoringSettings(apl_prevalence=0.01), ModelStore(tmp_path))
    assert scorer.model().predictive_value > LabModel.bundled().predictive_value


def test_a_sites_rules_reach_the_stream(tmp_path):
    settings = ScoringSettings(rules={"severe_anaemia": {"at_most": {"Hb_g_L": 90}}})
    outcome = Scorer(settings, ModelStore(tmp_path)).handle(result(0, {"Hb_g_L": 85}), None)
    assert [score.assessment.rules for score in outcome.messages] == [("severe_anaemia",)]


def test_a_missing_model_is_a_problem_before_any_result_arrives(data_dir):
    resources = Resources.open("aipal-scorer", data_dir)
    resources.models.use(resources.models.add(LabModel.bundled(), "labs", "local"))
    (data_dir / "models").rename(data_dir / "unmounted")
    host = Host(resources.database, "test")
    EmbeddedRunner(ROUTES).start(host, build(ScoringSettings(), resources), resources.outbox)
    try:
        wait_until(lambda: any("share mounted" in beat.problem for beat in host.heartbeats()))
    finally:
        host.stopping.set()
        host.wait()


def test_the_stage_follows_merges_and_finds_every_record_to_erase(data_dir):
    resources = Resources.open("aipal-scorer", data_dir)
    host = Host(resources.database, "test")
    EmbeddedRunner(ROUTES).start(host, build(ScoringSettings(), resources), resources.outbox)

    def records(patient):
        with resources.database.read() as connection:
            return set(records_of(connection, patient))

    try:
        with resources.outbox.transaction() as transaction:
            for message in (under(A, 0, COUNT), merge(A, B), merge(B, C)):
                transaction.publish(message)
        wait_until(lambda: records(C) == {A, B, C})
        assert records(A) == {A, B, C}
    finally:
        host.stopping.set()
        host.wait()
