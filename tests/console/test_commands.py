import os
import subprocess
from datetime import timedelta

import pytest

from hemastream.errors import InputError
from hemastream.flow.manifest import read_manifest
from hemastream.runtime.process.loops import Loop
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_schemas.topics import DEAD_LETTERS, LAB_ALERT_EVENTS, LAB_SCORES
from hemastream_services.app.catalogue import build_service, open_resources
from hemastream_services.app.settings import Settings
from hemastream_services.console.store.access import users
from tests.console.harness import PASSWORD, listed, run
from tests.console.messages import NOW, alert, letter, report, score
from tests.intake.messages import PLATELETS, obr, oru
from tests.support.command import HEMASTREAM
from tests.support.waiting import wait_until


def from_outside(payload, source, stage="lab-intake"):
    return DeadLetter.of(payload, stage=stage, reason="Unknown code.", failed_at=NOW, source=source)


def test_alerts_are_listed_and_all_lists_every_admission(site):
    site.store(alert("A"), score("A", action="apl_alert"), score("B"))
    (row,) = listed("alerts", "list")
    assert (row["id"], row["admission_id"]) == (alert("A").alert_id, alert("A").admission_id)
    assert (row["action"], row["patient_id"], row["status"]) == ("apl_alert", "A", "open")
    everyone = {row["patient_id"]: row["action"] for row in listed("alerts", "list", "--all")}
    assert everyone == {"A": "apl_alert", "B": "none"}


def test_acknowledging_publishes_and_audits_without_the_comment(site):
    site.store(alert(revision=2))
    run("alerts", "acknowledge", alert().alert_id, "--by", "on-call", "--comment", "Smear made")
    (seen,) = site.published(LAB_ALERT_EVENTS)
    assert (seen.by, seen.seen_revision, seen.comment) == ("on-call", 2, "Smear made")
    assert site.audited(alert().key) == [("on-call", "acknowledge alert")]


def test_the_id_that_a_list_shows_acknowledges_and_an_empty_one_does_not(site):
    site.store(alert("SIM-0000001", action="order_coagulation", status="acknowledged"))
    (row,) = [line for line in run("alerts", "list").stdout.splitlines() if "SIM-0000001" in line]
    assert "order_coagulation" in row
    with pytest.raises(InputError, match="more of the alert's id"):
        run("alerts", "acknowledge", "", "--by", "on-call")
    run("alerts", "acknowledge", row.split()[0], "--by", "on-call")
    (seen,) = site.published(LAB_ALERT_EVENTS)
    assert seen.patient.id == "SIM-0000001"


def test_an_empty_list_says_where_it_looked(data_dir):
    assert f"None in {data_dir}" in run("alerts", "list").stdout
    assert listed("alerts", "list") == []


def test_a_report_without_a_diagnosis_lists_it_as_null(site):
    site.store(report("A"), report("B", status="no_model").model_copy(update={"diagnosis": None}))
    rows = [(row["case_id"], row["diagnosis"], row["trust"]) for row in listed("reports", "list")]
    assert rows == [("B", None, None), ("A", "MCL", "confident")]
    assert "CD5-positive" in run("reports", "show", "A").stdout
    with pytest.raises(InputError, match="no such report"):
        run("reports", "show", "A", "--revision", 2)


def test_a_report_and_its_review_are_exported(site, flow_model, tmp_path):
    site.use(flow_model)
    stored = site.scored_case(flow_model, "C1")
    for form, expected in (
        ("html", "<html"),
        ("json", '"case_id":"C1"'),
        ("fhir", "DiagnosticRep"),
    ):
        run("reports", "export", "C1", "--format", form, "--out", tmp_path / form)
        assert expected in (tmp_path / form).read_text()
    site.review(stored, diagnosis="MCL")
    run("reports", "export-reviews", "--out", tmp_path / "cohort")
    (case,) = read_manifest(tmp_path / "cohort" / "manifest.csv")
    assert (case.case_id, case.diagnosis, case.tube_names) == ("C1", "MCL", ("1", "2", "3"))


def test_replay_puts_the_message_back_and_only_a_new_failure_opens_it_again(site):
    failed = letter(score())
    site.store(failed)
    assert listed("dead-letters", "show", failed.id[:8])[0]["reason"] == failed.reason
    run("dead-letters", "replay", failed.id)
    assert site.published(LAB_SCORES) == [score()]
    site.store(failed)
    assert listed("dead-letters", "list") == []
    site.store(letter(score(), at=NOW + timedelta(seconds=1)))
    assert [row["id"] for row in listed("dead-letters", "list")] == [failed.id]


@pytest.mark.parametrize(
    ("source", "folder"),
    [("north/a/day.csv", "north"), ("fhir", "fhir"), ("mllp", ""), ("../a", "")],
)
def test_lab_input_is_replayed_into_its_sites_inbox(site, data_dir, source, folder):
    site.store(from_outside(b"the input\r", source))
    assert run("dead-letters", "replay", "--all").exit_code == 0
    (path,) = (data_dir / "inbox" / "labs" / folder).iterdir()
    assert path.read_bytes() == b"the input\r"


def test_a_partly_refused_file_is_read_again_and_its_letter_opens_again(site, data_dir):
    settings = Settings(intake={"mllp_enabled": False, "quiet_seconds": 0.01})
    intake = open_resources("lab-intake", settings)
    loop = Loop("folder")
    watch = build_service(settings, intake).workers["lab-folder"]
    (data_dir / "inbox" / "labs").mkdir(parents=True, exist_ok=True)
    (data_dir / "inbox" / "labs" / "day.hl7").write_bytes(
        oru() + oru(obr(""), PLATELETS, control="M2")
    )
    thread = loop.start(watch)
    try:
        site.store(*wait_until(lambda: site.published(DEAD_LETTERS)))
        (first,) = listed("dead-letters", "list")
        run("dead-letters", "replay", first["id"])
        assert listed("dead-letters", "list") == []
        wait_until(lambda: len(site.published(DEAD_LETTERS)) == 2)
    finally:
        loop.stopping.set()
        thread.join()
    site.store(*site.published(DEAD_LETTERS))
    assert [row["id"] for row in listed("dead-letters", "list")] == [first["id"]]


@pytest.mark.parametrize(
    ("refused", "advice"),
    [
        (from_outside(b"FCS3.0", "tube.fcs", "cytometer-export"), "Export tube.fcs again"),
        (from_outside(b"x\n" * 1_000_000, "day.csv"), "Have it sent again"),
        (from_outside(b"OBX|1|NM|777-3||2", "mllp"), "Have it sent again"),
    ],
)
def test_what_cannot_be_replayed_says_what_to_do_and_stays_open(site, refused, advice):
    site.store(refused)
    done = run("dead-letters", "replay", refused.id)
    assert done.exit_code == 1
    assert advice in done.stderr
    assert len(listed("dead-letters", "list")) == 1
    run("dead-letters", "dismiss", refused.id, "--delete")
    assert listed("dead-letters", "list", "--all") == []


def test_a_user_is_added_from_standard_input_with_an_argon2_hash(site):
    run("users", "add", "On-Call", "--role", "reader", input=f"{PASSWORD}\r\n")
    assert users.check_password(site.database, "on-call ", PASSWORD).role == "reader"
    with site.database.read() as connection:
        assert connection.execute(users.users.select()).one().password_hash.startswith("$argon2id$")
    with pytest.raises(InputError, match="already"):
        run("users", "add", "on-call", "--no-password")
    with pytest.raises(InputError, match="12 to"):
        run("users", "add", "other", input="short\n")


def test_a_user_is_added_at_a_prompt_that_does_not_echo(site):
    ours, theirs = os.openpty()
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command = [HEMASTREAM, "users", "add", "on-call"]
    with subprocess.Popen(command, start_new_session=True, **terminal) as process:
        os.close(theirs)
        shown = b""
        for prompt in (b"Password: ", b"confirmation: ", b"Added"):
            while prompt not in shown:
                shown += os.read(ours, 1000)
            if prompt != b"Added":
                os.write(ours, f"{PASSWORD}\n".encode())
    os.close(ours)
    assert process.returncode == 0
    assert PASSWORD.encode() not in shown
    assert users.check_password(site.database, "on-call", PASSWORD)


@pytest.mark.parametrize("command", ["revoke", "remove"])
def test_a_token_works_until_it_is_revoked_or_its_user_removed(site, command):
    run("users", "add", "lis", "--role", "reader", "--no-password")
    headers = {"authorization": f"Bearer {run('users', 'token', 'lis').stdout.strip()}"}
    assert site.client().get("/api/alerts", headers=headers).status_code == 200
    run("users", command, "lis")
    assert site.client().get("/api/alerts", headers=headers).status_code == 401
    assert len(listed("users", "audit")) == 3
