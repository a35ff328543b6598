"""What the release stored opens whole, and what it left half done is finished once."""

import httpx
import pytest

from tests.upgrade.inputs import PASSWORD, REVIEWED, UNFINISHED
from tests.upgrade.laboratory import Laboratory
from tests.upgrade.releases import CURRENT

# Probabilities are printed to six places, and the order of a sum can move the last by one.
LAST_DIGIT = 1.1e-6


def assert_kept(old, new, where="the whole", tolerance=LAST_DIGIT):
    """Fields may have been added. Nothing that was there may have changed."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), where
        for name, value in old.items():
            assert_kept(value, new[name], name, tolerance)
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for pair in zip(old, new, strict=True):
            assert_kept(*pair, where, tolerance)
    elif isinstance(old, float):
        assert new == pytest.approx(old, abs=tolerance), where
    else:
        assert new == old, where


def pages_of(upgraded, patient):
    """Since the upgrade. A page that is tried again keeps its id, and counts once."""
    alert_id = upgraded.lab.alerts()[patient]["alert_id"]
    pages = {page["id"]: page for page in upgraded.pager.accepted()}
    return [page for page in pages.values() if page["alert_id"] == alert_id]


@pytest.mark.parametrize("what", ["admissions", "cases", "report", "reviews", "users"])
def test_what_was_stored_is_shown_as_it_was(upgraded, what):
    assert upgraded.before[what]
    assert_kept(upgraded.before[what], upgraded.after[what])


def test_alerts_keep_their_status_timers_and_history(upgraded):
    before, after = upgraded.before["alerts"], upgraded.after["alerts"]
    assert {patient: alert["status"] for patient, alert in after.items()} == {
        "OPEN": "open",
        "ACKNOWLEDGED": "acknowledged",
        "HALF-SCORED": "open",
        "UNDELIVERED": "open",
    }
    for patient, old in before.items():
        new = after[patient]
        if patient == "UNDELIVERED":
            # A further failure to deliver makes a new revision, and adds to the history.
            new = new | {"id": old["id"], "revision": old["revision"]}
            new["events"] = new["events"][: len(old["events"])]
        assert_kept(old, new)


def test_an_old_alert_can_be_acknowledged(upgraded):
    lab, alert = upgraded.lab, upgraded.before["alerts"]["OPEN"]
    lab.post(f"alerts/{alert['alert_id']}/acknowledge", revision=alert["revision"])
    lab.wait_until(lambda: lab.alerts()["OPEN"]["status"] == "acknowledged")


def test_the_undelivered_page_goes_out_under_its_own_id(upgraded):
    (page,) = pages_of(upgraded, "UNDELIVERED")
    assert (page["id"], page["action"]) == (upgraded.refused["id"], "apl_alert")


def test_nothing_old_is_paged_again_even_if_it_is_sent_again(upgraded):
    assert pages_of(upgraded, "OPEN") == pages_of(upgraded, "ACKNOWLEDGED") == []
    assert upgraded.lab.alerts()["ACKNOWLEDGED"]["status"] == "acknowledged"


def test_a_count_before_and_coagulation_after_make_one_admission_and_one_page(upgraded):
    old = upgraded.before["admissions"]["HALF-SCORED"]
    new = upgraded.lab.rows("admissions", by="patient_id")["HALF-SCORED"]
    assert new["id"] == old["id"]
    assert_kept(old["values"] | {"Fibrinogen_g_L": 0.9}, new["values"])
    (page,) = pages_of(upgraded, "HALF-SCORED")
    assert page["action"] == "apl_alert"
    assert page["alert_id"] == upgraded.before["alerts"]["HALF-SCORED"]["alert_id"]


def test_two_tubes_before_and_one_after_make_one_complete_report(upgraded):
    lab = upgraded.lab
    report = lab.get(f"reports/{UNFINISHED}").json()
    assert (report["revision"], report["status"], len(report["tubes"])) == (1, "complete", 3)
    assert report["diagnosis"]
    assert lab.rows("reports", by="case_id").keys() == {REVIEWED, UNFINISHED}
    assert lab.get(f"reports/{REVIEWED}").json()["revision"] == 1


def test_a_stored_tube_is_exported_with_the_same_events(upgraded):
    old, new = (each["tube"] for each in (upgraded.before, upgraded.after))
    # An FCS header gives the offset of the events at these bytes.
    assert new[int(new[26:34]) :] == old[int(old[26:34]) :]


def test_an_old_report_still_has_its_page_and_its_fhir_form(upgraded):
    assert REVIEWED in upgraded.lab.get(f"reports/{REVIEWED}/html").text
    assert "MCL" in upgraded.lab.get(f"reports/{REVIEWED}/fhir").json()["conclusion"]


def test_the_dead_letter_keeps_its_bytes_and_the_upgrade_adds_none(upgraded, tmp_path):
    lab = upgraded.lab
    (letter,) = lab.listed("dead-letters", "list")
    # A file that gave no result is read again at each start, which renews these two fields.
    renewed = {name: letter[name] for name in ("reason", "failed_at")}
    (old,) = upgraded.before["dead letters"]
    assert_kept(old | renewed, letter)
    lab.command("dead-letters", "show", letter["id"], "--out", tmp_path / "letter")
    original = (lab.data / "inbox" / "labs" / "unreadable.hl7").read_bytes()
    assert (tmp_path / "letter").read_bytes().strip() == original.strip()


def test_a_password_still_logs_in(upgraded):
    """Every other request here is made with the release's API token."""
    with httpx.Client(base_url=upgraded.lab.console.base_url, trust_env=False) as browser:
        assert browser.get("/api/alerts").status_code == 401
        browser.post("/login", data={"username": "on-call", "password": PASSWORD})
        assert browser.get("/api/alerts").status_code == 200


def test_the_audit_log_starts_as_it_did(upgraded):
    newest_first = upgraded.lab.listed("users", "audit", "--limit", 100_000)
    assert {"issue token", "review case"} <= {entry["action"] for entry in upgraded.audit}
    assert_kept(upgraded.audit, newest_first[-len(upgraded.audit) :])


def test_an_old_review_is_signed_out_only_when_it_is_given_again(upgraded):
    lab, path = upgraded.lab, f"reports/{REVIEWED}"
    plots = lab.get(f"{path}/html").text.count("<svg")
    assert lab.get(f"{path}/fhir").json()["status"] == "preliminary"

    lab.post(f"{path}/reviews", revision=1, diagnosis="MCL", comment="Cyclin D1")

    lab.wait_until(lambda: lab.get(path).json()["sign_out"])
    assert lab.get(f"{path}/fhir").json()["status"] == "final"
    page = (lab.data / "reports" / f"{REVIEWED}.html").read_text()
    assert "Signed out by on-call" in page
    assert page.count("<svg") == plots > 0
    reviews = lab.get(f"{path}/reviews").json()
    assert [each["progress"] for each in reviews] == ["signed_out", "unsigned"]


def test_both_models_stay_in_use_and_score_as_they_did(trained):
    def results(lab):
        patients = lab.listed("labs", "score", "new.csv")
        for each in patients:
            # These follow the clinical rules, which come with the code, not with the model's file.
            del each["model"], each["reasons"]
        return {
            "models": [each for each in lab.listed("models", "list") if each["in_use"]],
            "cases": lab.listed("flow", "score", "new", "--model", "flow-model"),
            "patients": patients,
        }

    old = results(trained)
    assert [len(each) for each in old.values()] == [2, 2, 9]
    new = results(Laboratory(trained.folder, CURRENT))
    old_tubes, new_tubes = (
        [tube for case in each["cases"] for tube in case["quality"].pop("tubes")]
        for each in (old, new)
    )
    assert_kept(old, new)
    for tube in new_tubes:
        assert "older model" in tube["notes"].pop(0)
    # Rounding may put an event into the next tile.
    assert_kept(old_tubes, new_tubes, tolerance=1e-4)
