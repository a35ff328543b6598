import numpy as np
import orjson
import pytest

from hemastream.errors import InputError
from hemastream.labs.model import MODEL_FILE, LabModel
from hemastream.labs.values import COLUMNS, as_matrix
from hemastream_schemas.assessments import Assessment
from tests.lab_models.patients import AML, APL, HEALTHY, cohort, scattered


@pytest.fixture
def model():
    return LabModel.bundled()


def test_a_patient_scores_the_same_alone_as_among_thousands(model):
    patients = np.vstack([cohort(800).values, scattered(HEALTHY, 6000)])
    together = list(model.assess_many(patients))
    for row in range(0, len(patients), 397):
        alone = model.assess(dict(zip(COLUMNS, patients[row], strict=True)))
        among = Assessment(**together[row])
        assert (alone.action, alone.reasons) == (among.action, among.reasons)
        assert alone.probabilities == pytest.approx(among.probabilities, abs=1e-5)


def test_no_patients_give_no_assessments(model):
    assert not list(model.assess_many(as_matrix([])))


def test_explaining_changes_no_verdict(model):
    patients = cohort(20).values
    brief, full = (model.assess_many(patients, explain=explain) for explain in (False, True))
    for verdict, explained in zip(brief, full, strict=True):
        assert verdict | {"notes": explained["notes"]} == {key: explained[key] for key in verdict}


def test_scoring_leaves_the_callers_values_alone(model):
    patients = as_matrix([APL | {"MCHC_g_L": 35.1}])
    before = patients.copy()
    model.score(patients)
    np.testing.assert_array_equal(patients, before)


def test_no_patients_give_no_scores(model):
    assert model.score(as_matrix([])).probabilities.shape == (0, 3)


def test_shap_values_account_for_the_difference_between_two_patients(model):
    def log_odds_and_shap(values):
        assessment = model.assess(values)
        shap = {name: sum(each.values()) for name, each in assessment.contributions.items()}
        odds = assessment.probabilities["APL"] / assessment.probabilities["AML"]
        return np.array([np.log(odds), shap["APL"] - shap["AML"]])

    log_odds, shap = log_odds_and_shap(APL) - log_odds_and_shap(AML)
    assert shap == pytest.approx(log_odds, abs=0.01)


def test_a_sites_threshold_decides_its_alerts_and_changes_the_hash(model):
    eager = model.for_site(alert_threshold=model.assess(AML).alert_score / 2)
    assert eager.assess(AML).action == "apl_alert"
    assert eager.assess(AML).model == eager.hash != model.hash
    assert eager.predictive_value < model.predictive_value


def test_alerts_are_worth_more_where_apl_is_commoner(model):
    assert model.for_site(apl_prevalence=0.01).predictive_value > 5 * model.predictive_value


@pytest.mark.parametrize("threshold", [0, 50, float("nan")])
def test_a_threshold_that_would_silence_or_flood_the_feed_is_refused(model, threshold):
    with pytest.raises(InputError, match="alert threshold"):
        model.for_site(alert_threshold=threshold)


def test_a_saved_model_is_the_same_model(model, tmp_path):
    model.save(tmp_path)
    loaded = LabModel.load(tmp_path)
    assert (loaded.card, loaded.assess(APL)) == (model.card, model.assess(APL))


def test_the_bundled_card_describes_the_bundled_model(model):
    assert model.file_hash[:12] in model.card


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-50], "is damaged"),
        (
            lambda content: content.replace(b'"format_version":1', b'"format_version":2'),
            "version 2",
        ),
        (lambda content: orjson.dumps(orjson.loads(content) | {"gate": {}}), "damaged at gate"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_clearly(model, tmp_path, damage, message):
    model.save(tmp_path)
    (tmp_path / MODEL_FILE).write_bytes(damage((tmp_path / MODEL_FILE).read_bytes()))
    with pytest.raises(InputError, match=message):
        LabModel.load(tmp_path)


def test_a_folder_without_a_model_is_refused_clearly(tmp_path):
    with pytest.raises(InputError, match="no lab model"):
        LabModel.load(tmp_path)
