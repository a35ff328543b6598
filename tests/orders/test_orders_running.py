"""Orders through a real `hemastream run`, and their erasure and expiry afterwards."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
from hl7.client import MLLPClient
from sqlalchemy import select

from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.simulation import simulate_case
from hemastream.runtime.storage.tables import states
from hemastream_schemas.base import Patient, case_key
from hemastream_schemas.reports import Report
from hemastream_services.app.catalogue import open_resources
from hemastream_services.app.housekeeping.erasure import erase_everywhere
from hemastream_services.app.settings import Settings
from hemastream_services.report_composer.orders.removal import sweep
from tests.deployment.installation import installed
from tests.servers.server import HOST
from tests.support.orders import blood_count, order
from tests.support.waiting import wait_until

NOW = datetime.now(UTC).replace(microsecond=0)
MRN = "MRN-40417"
TODAY = {"collected": NOW, "sent": NOW}


def report_in(data_dir):
    file = data_dir / "reports" / "C-17.json"
    return Report.model_validate_json(file.read_bytes()) if file.exists() else None


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders")

    def wbc():
        report = report_in(folder / "data")
        return report and report.order and report.order.count and report.order.count.wbc

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEMASTREAM_QC_CASE_TIMEOUT_SECONDS", "1")
        with installed(folder, None) as site:
            other = {"patient": "P2", "name": "Other^Bob", "placer": "PL-2", "accession": ""}
            (site.lab_inbox / "orders.hl7").write_bytes(order(number="", **other, **TODAY))
            with MLLPClient(HOST, site.mllp_port) as client:
                assert b"MSA|AA" in client.send_message(order(patient=MRN, **TODAY))
                client.send_message(blood_count(40, MRN, **TODAY))
                for number, tube in enumerate(simulate_case("CLL", 100, events=3_000)):
                    keywords = {"CASE NUMBER": "C-17", "PATIENT ID": MRN}
                    (site.flow_inbox / f"{number}.fcs").write_bytes(tube_to_fcs(tube, keywords))
                wait_until(lambda: wbc() == 40, 90)
                client.send_message(blood_count(4, MRN, status="C", **TODAY))
                wait_until(lambda: wbc() == 4, 30)
    return folder / "data"


@pytest.fixture
def settings(stored, data_dir):
    shutil.copytree(stored, data_dir, ignore=shutil.ignore_patterns("*.sock"))
    return Settings(data_dir=data_dir)


def numbers(settings):
    with open_resources("console", settings).database.read() as connection:
        return set(
            connection.scalars(select(states.c.key).where(states.c.stage == "order-matcher"))
        )


def test_an_order_a_count_and_its_correction_reach_the_report(stored):
    report = report_in(stored)
    assert (report.order.name, report.clone_count.level) == ("Placeholder, Ann", "below")
    assert report.patient == Patient(id=MRN)
    assert "corrected WBC of 4 " in report.clone_count.statement


def test_orders_expire_unless_their_case_came(settings):
    database = open_resources("console", settings).database
    assert sweep(database, NOW + timedelta(days=13)) == 0
    assert sweep(database, NOW + timedelta(days=15)) == 3
    assert numbers(settings) == {case_key("C-17")}


@pytest.mark.parametrize("whom", [Patient(id=MRN, authority="HOSP"), Patient(id=MRN), "C-17"])
def test_erasure_takes_the_order_from_under_every_number(settings, whom):
    erase_everywhere(settings, whom, "test")
    assert numbers(settings) == {case_key("PL-2")}
    assert report_in(settings.data_dir) is None
    if whom == Patient(id=MRN, authority="HOSP"):  # Otherwise the blood count keeps the name.
        files = [path for path in settings.data_dir.rglob("*") if path.is_file()]
        assert [path.name for path in files if b"Placeholder" in path.read_bytes()] == []
