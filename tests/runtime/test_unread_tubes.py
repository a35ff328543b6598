"""Erasure reaches tubes that tile-qc has not yet seen."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from sqlalchemy import select

from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.simulation import simulate_cohort
from hemastream.runtime.stages.bulk import send_in_batches
from hemastream.runtime.storage.tables import log
from hemastream_schemas.base import Patient
from hemastream_schemas.codec import encode
from hemastream_services.app.catalogue import open_resources
from hemastream_services.app.housekeeping.erasure import erase_everywhere
from hemastream_services.app.settings import Settings
from hemastream_services.cytometer_export.messages import tube_messages
from hemastream_services.cytometer_export.settings import ExportSettings

ERASED = Patient(id="ERASED-7")


@pytest.fixture(params=[0, 100], ids=["held", "live"])
def export(request, data_dir):
    resources = open_resources("cytometer-export", Settings())
    tubes = simulate_cohort(1, 3, events=1000)[0].read()

    def send(number, case_id, patient=None):
        keywords = {"CASE NUMBER": case_id} | ({"PATIENT ID": patient} if patient else {})
        file, now = tube_to_fcs(tubes[number], keywords), datetime.now(UTC)
        store = resources.event_store
        messages = list(tube_messages(ExportSettings(), Path("f.fcs"), file, now, store))
        send_in_batches(resources.outbox, messages, live=request.param)
        return messages

    return send


def assert_only_these_are_left(messages, data_dir):
    with open_resources("console", Settings()).database.read() as connection:
        assert set(connection.scalars(select(log.c.value))) == set(map(encode, messages))
    assert {path.name for path in data_dir.glob("events/v1/*/*")} == set(messages[0].chunks)


@pytest.mark.parametrize("whom", [ERASED, "C-1"], ids=["patient", "case"])
def test_a_waiting_case_goes_whole_with_its_events(export, data_dir, whom):
    export(0, "C-1", ERASED.id)
    export(1, "C-1")
    other = export(2, "C-2", "OTHER-7")

    assert erase_everywhere(Settings(), whom, "test").case_ids == {"C-1"}

    assert_only_these_are_left(other, data_dir)
    assert not any(b"ERASED-7" in file.read_bytes() for file in data_dir.glob("hemastream.db*"))


def test_another_patient_keeps_a_tube_with_the_same_case_id_and_events(export, data_dir):
    export(0, "C-1", ERASED.id)
    export(1, "C-1", ERASED.id)
    other = export(0, "C-1", "OTHER-7")

    assert erase_everywhere(Settings(), ERASED, "test").shared_case_ids == {"C-1"}

    assert_only_these_are_left(other, data_dir)
