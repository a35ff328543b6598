"""The release trains and works, and is stopped in mid-work. Then the current code takes over."""

import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.alerts.receivers import Webhook, receiving
from tests.upgrade.inputs import PASSWORD, REVIEWED, UNFINISHED, apl_results, patient_table
from tests.upgrade.laboratory import Laboratory
from tests.upgrade.releases import CURRENT, install_release


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The release, with a flow model and a lab model of its own training in use."""
    release = install_release(tmp_path_factory.mktemp("release"))
    lab = Laboratory(tmp_path_factory.mktemp("trained"), release)
    simulate = ["flow", "simulate", "--events", 2000, "--diagnosis", "normal", "--diagnosis", "CLL"]
    lab.command(*simulate, "--out", "archive", "--cases", 24)
    lab.command(*simulate, "--out", "new", "--cases", 2, "--seed", 1)
    (lab.folder / "archive.csv").write_text(patient_table(each=20, seed=0))
    (lab.folder / "new.csv").write_text(patient_table(each=3, seed=1))
    lab.command("flow", "train", "archive/manifest.csv", "--out", "flow-model")
    lab.command("labs", "train", "archive.csv", "--out", "lab-model")
    for model in ("flow-model", "lab-model"):
        lab.command("models", "install", model, "--use")
    return lab


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def upgraded(request, tmp_path_factory):
    """The current code running on the release's data, and what each showed of it."""
    settings = {"ALERTS_WEBHOOK_SECRET": "shared with the pager", "INTAKE_PATIENCE_SECONDS": 1}
    if request.param == "postgresql":
        settings["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    trained, folder = request.getfixturevalue("trained"), tmp_path_factory.mktemp("upgraded")
    shutil.copytree(trained.folder, folder, dirs_exist_ok=True)

    with receiving(Webhook) as pager:
        settings["ALERTS_WEBHOOK_URL"] = f"http://{pager.address}"
        lab = Laboratory(folder, trained.version, **settings)
        lab.command("users", "add", "on-call", "--role", "admin", typed=PASSWORD)
        token = lab.command("users", "token", "on-call").strip()
        lab.console.headers["Authorization"] = f"Bearer {token}"
        with lab.running():
            _do_a_days_work(lab, pager)
            before = _shown(lab)
        audit = lab.listed("users", "audit", "--limit", 100_000)
        refused = pager.received[-1].json

        lab.version = CURRENT
        with closing(lab.console), lab.running():
            after = _shown(lab)
            pager.received.clear()
            pager.status = 200
            _finish_the_work(lab, pager)
            yield SimpleNamespace(
                lab=lab, before=before, after=after, audit=audit, refused=refused, pager=pager
            )


def _do_a_days_work(lab, pager):
    lab.drop("labs", "open.hl7", apl_results("OPEN"))
    lab.drop("labs", "acknowledged.hl7", apl_results("ACKNOWLEDGED"))
    lab.drop("labs", "count.hl7", apl_results("HALF-SCORED", "CBC"))
    lab.drop("labs", "unreadable.hl7", b"MSH|^~\\&|not a result\r")
    _drop_tubes(lab, UNFINISHED, "12")
    lab.wait_until(lambda: all(_is_paged(lab, each) for each in ("OPEN", "ACKNOWLEDGED")))
    lab.wait_until(lambda: _is_paged(lab, "HALF-SCORED", "order_coagulation"))
    # The release does not show an unfinished case. Its tubes are stored once later ones are.
    _drop_tubes(lab, REVIEWED, "123")

    alert = lab.alerts()["ACKNOWLEDGED"]
    seen = {"revision": alert["revision"], "outcome": "apl_confirmed", "comment": "Smear seen"}
    lab.post(f"alerts/{alert['alert_id']}/acknowledge", **seen)
    lab.wait_until(lambda: lab.alerts()["ACKNOWLEDGED"]["status"] == "acknowledged")
    lab.wait_until(lambda: _is_reported(lab, REVIEWED))
    lab.post(f"reports/{REVIEWED}/reviews", revision=1, diagnosis="MCL", comment="Cyclin D1")
    lab.wait_until(lambda: lab.listed("dead-letters", "list"))

    pager.status = 503
    lab.drop("labs", "undelivered.hl7", apl_results("UNDELIVERED"))
    lab.wait_until(lambda: any(call.status == 503 for call in pager.received))


def _finish_the_work(lab, pager):
    lab.drop("labs", "resent.hl7", apl_results("OPEN") + apl_results("ACKNOWLEDGED"))
    lab.drop("labs", "coagulation.hl7", apl_results("HALF-SCORED", "COAG"))
    _drop_tubes(lab, UNFINISHED, "3")
    lab.wait_until(lambda: _is_reported(lab, UNFINISHED))
    lab.wait_until(lambda: all(_is_paged(lab, each) for each in ("HALF-SCORED", "UNDELIVERED")))
    # Pages for anything earlier would have left before this one.
    lab.drop("labs", "last.hl7", apl_results("LAST"))
    lab.wait_until(lambda: _is_paged(lab, "LAST"))


def _shown(lab):
    return {
        "alerts": lab.alerts(),
        "admissions": lab.rows("admissions", by="patient_id"),
        "cases": lab.rows("reports", by="case_id"),
        "report": lab.get(f"reports/{REVIEWED}").json(),
        "reviews": lab.get(f"reports/{REVIEWED}/reviews").json(),
        "tube": lab.get(f"reports/{REVIEWED}/fcs", tube="1").content,
        "users": lab.listed("users", "list"),
        "dead letters": lab.listed("dead-letters", "list"),
    }


def _drop_tubes(lab, case_id, tubes):
    for tube in tubes:
        file = lab.folder / "new" / f"{case_id}_tube{tube}.fcs"
        lab.drop("flow", file.name, file.read_bytes())


def _is_reported(lab, case_id):
    return lab.console.get(f"/api/reports/{case_id}").is_success


def _is_paged(lab, patient, action="apl_alert"):
    """Whether the alert's history ends in a delivery, which a restart then will not repeat."""
    alert = lab.alerts().get(patient)
    return alert and alert["action"] == action and alert["events"][-1]["what"] == "delivered"
