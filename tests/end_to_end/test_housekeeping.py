"""Erasure and retention, on what a real run has stored."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy import func, select

from hemastream.flow.fcs import tube_to_fcs
from hemastream.runtime.stages.bulk import held, send_in_batches
from hemastream.runtime.stages.states import read_states, state_rows
from hemastream.runtime.storage.tables import states
from hemastream_schemas.base import Patient, case_key
from hemastream_services.app.catalogue import open_resources
from hemastream_services.app.housekeeping.erasure import erase_everywhere
from hemastream_services.app.housekeeping.retention import remove_expired
from hemastream_services.app.settings import Settings
from hemastream_services.console.store.flow.cases import find_report
from hemastream_services.console.store.tables import cases
from hemastream_services.cytometer_export.messages import tube_messages
from hemastream_services.cytometer_export.settings import ExportSettings
from hemastream_services.tile_qc.join import CaseJoin
from hemastream_services.tile_qc.settings import QcSettings
from hemastream_services.tile_qc.state import CaseState
from tests.admissions.ward import result
from tests.console.harness import Site
from tests.deployment.installation import installed
from tests.deployment.outcome import drained
from tests.deployment.workload import Workload, simulate
from tests.support.command import hemastream, hemastream_json

WORK = simulate(seed=6, cases=2, results=6)
ERASED = "SIM-6-P0"


@pytest.fixture(scope="module")
def stored(tmp_path_factory, model_dir):
    folder = tmp_path_factory.mktemp("stored")
    with installed(folder, model_dir) as site:
        theirs, other = WORK.cases
        for number, tube in enumerate(theirs.read()):
            keywords = {"CASE NUMBER": theirs.case_id, "PATIENT ID": ERASED}
            (site.flow_inbox / f"{number}.fcs").write_bytes(tube_to_fcs(tube, keywords))
        site.drop_files(Workload([other], WORK.results, WORK.with_apl))
        drained(site, WORK)
    return folder / "data"


@pytest.fixture(autouse=True)
def copy_of_stored(stored, data_dir):
    shutil.copytree(stored, data_dir)


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def stored_items(data_dir):
    return len(list(data_dir.glob("events/v1/*/*")))


def test_an_erased_patient_leaves_no_trace_and_the_others_stay(data_dir):
    assert "--authority" in hemastream("erase", "--patient", "P9", "--yes", check=False).stderr

    hemastream("erase", "--patient", ERASED, "--authority", "GENERAL", "--yes")
    hemastream("erase", "--patient", ERASED, "--yes")

    everything = b"".join(path.read_bytes() for path in files_in(data_dir))
    assert ERASED.encode() not in everything
    assert WORK.cases[0].case_id.encode() not in everything
    assert stored_items(data_dir) == 4  # The other case's three tubes and its page.
    assert len(hemastream_json("alerts", "list", "--all")) == 2
    assert [each["case_id"] for each in hemastream_json("reports", "list")] == ["SIM-6-0002"]


@pytest.mark.parametrize("how", ["erased", "expired"])
def test_a_signed_case_goes_with_its_state_and_every_revision(data_dir, how):
    site, case_id = Site(data_dir), WORK.cases[0].case_id
    report = site.read(find_report, case_key(case_id))
    site.review(site.review(report, diagnosis="FL", comment="A remark"), sample_accepted=False)
    assert site.read(read_states, "report-composer", [report.key])

    if how == "erased":
        erase_everywhere(Settings(), report.patient, "test")
    else:
        settings = Settings(retention={"results_days": 60})
        remove_expired(settings, site.resources, datetime.now(UTC) + timedelta(days=61))

    other = case_key(WORK.cases[1].case_id)
    assert list(site.read(read_states, "report-composer", [report.key, other])) == [other]
    assert site.read(find_report, report.key) is None
    assert stored_items(data_dir) == 4
    assert not list(data_dir.glob(f"reports/{case_id}.*"))


def test_a_patient_is_erased_from_a_case_whose_id_another_patient_shares(data_dir):
    resources = open_resources("tile-qc", Settings())
    join, state = CaseJoin(QcSettings(), resources), None
    for patient, tube in zip(("FIRST", "SECOND"), WORK.cases[0].read(), strict=False):
        file = tube_to_fcs(tube, {"CASE NUMBER": "27-0142", "PATIENT ID": f"{patient}-7"})
        for message in tube_messages(ExportSettings(), Path("f.fcs"), file, datetime.now(UTC)):
            state = join.handle(message, state).state
    with resources.database.write() as connection:
        connection.execute(states.insert(), state_rows("tile-qc", {message.key: state}))

    hemastream("erase", "--patient", "FIRST-7", "--yes")

    database = (data_dir / "hemastream.db").read_bytes()
    assert b"FIRST-7" not in database
    assert b"SECOND-7" in database


def with_reused_id(resources, case_id):
    """Two samples a month apart, of which only the second names its patient."""
    join, state = CaseJoin(QcSettings(), resources), None
    for month, tube in enumerate(WORK.cases[0].read()[:2], start=1):
        keywords = {"CASE NUMBER": case_id} | ({"PATIENT ID": "LATER-7"} if month == 2 else {})
        file, at = tube_to_fcs(tube, keywords), datetime(2026, month, 1, tzinfo=UTC)
        for message in tube_messages(ExportSettings(), Path("f.fcs"), file, at):
            state = join.handle(message, state).state
    settled = state.model_copy(update={"due_at": None})
    with resources.database.write() as connection:
        connection.execute(states.insert(), state_rows("tile-qc", {message.key: settled}))


def samples_of(resources, case_id):
    with resources.database.read() as connection:
        stored = read_states(connection, "tile-qc", [case_key(case_id)]).values()
    return [tube.sample for each in stored for tube in CaseState.model_validate_json(each).tubes]


@pytest.mark.parametrize(
    ("whom", "left"), [("C-17", [2]), ("C-17 (2)", [1]), (Patient(id="LATER-7"), [1])]
)
def test_erasing_one_sample_of_a_reused_id_spares_the_other(whom, left):
    resources = open_resources("tile-qc", Settings())
    with_reused_id(resources, "C-17")

    erase_everywhere(Settings(), whom, "test")

    assert samples_of(resources, "C-17") == left


def test_retention_remembers_a_reused_id_while_its_later_sample_is_shown():
    settings = Settings(retention={"results_days": 60})
    resources = open_resources("console", settings)
    with_reused_id(resources, "C-17")
    with_reused_id(resources, "C-18")
    with resources.database.write() as connection:
        row = connection.execute(select(cases)).mappings().first()
        later = {"case_key": case_key("C-17 (2)"), "case_id": "C-17 (2)", "patient_key": None}
        connection.execute(cases.insert(), {**row, **later})

    remove_expired(settings, resources, datetime.now(UTC) + timedelta(days=61))

    assert (samples_of(resources, "C-17"), samples_of(resources, "C-18")) == ([1, 2], [])


def test_erasure_reaches_results_that_wait_behind_live_work():
    outbox, waiting = open_resources("lab-intake", Settings()).outbox, result(0, {"WBC_G_L": 2})
    send_in_batches(outbox, [waiting], live=0)
    assert held(outbox) == 1

    erase_everywhere(Settings(), waiting.patient, "test")

    assert held(outbox) == 0


def test_retention_removes_what_is_old_but_never_an_open_alert_or_unreviewed_case(data_dir):
    settings = Settings(retention={"events_days": 30, "results_days": 60})
    resources = open_resources("console", settings)

    remove_expired(settings, resources, datetime.now(UTC) + timedelta(days=29))
    assert stored_items(data_dir) == 8
    remove_expired(settings, resources, datetime.now(UTC) + timedelta(days=61))

    assert stored_items(data_dir) == 2  # The reports' pages.
    assert len(hemastream_json("reports", "list")) == 2
    assert [each["patient_id"] for each in hemastream_json("alerts", "list", "--all")] == [ERASED]
    with resources.database.read() as connection:
        assert connection.scalar(select(func.count()).where(states.c.stage == "aipal-scorer")) == 1
