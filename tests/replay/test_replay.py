import json
from datetime import UTC, datetime, timedelta

import pytest

from hemastream.labs.model import LabModel
from hemastream.labs.simulation import simulate_patients, write_patients
from hemastream_services.app.replay import archive, report
from hemastream_services.app.replay.archive import read_archive
from hemastream_services.app.settings import Settings
from tests.support.command import hemastream

LONG_AGO = datetime.now(UTC).replace(hour=12) - timedelta(days=800)
APL = {"WBC_G_L": 1.9, "Platelets_G_L": 18, "Fibrinogen_g_L": 0.8, "Promyelocytes_percent": 60}
NORMAL = {"WBC_G_L": 6.5, "Platelets_G_L": 250, "Fibrinogen_g_L": 3.1}
HL7_TESTS = (
    "6690-2^Leukocytes^LN||1.9|10*9/L",
    "777-3^Platelets^LN||18|10*9/L",
    "783-1^Promyelocytes^LN||60|%",
)


def table(path, *panels):
    """Each panel is a patient, a ward, a day or None, and values."""
    lines = ["Patient ID,Age,Ward,Collected,Test,Value"]
    for patient, ward, day, values in panels:
        time = "" if day is None else f"{LONG_AGO + timedelta(days=day):%Y-%m-%d %H:%M}"
        lines += (f"{patient},45,{ward},{time},{test},{value}" for test, value in values.items())
    path.write_text("\n".join(lines) + "\n")
    return path


def stamp(day):
    return f"{LONG_AGO + timedelta(days=day):%Y%m%d%H%M}"


def hl7(path, kind, patient, day, *segments):
    head = f"MSH|^~\\&|LIS|NORTH|||{stamp(day)}||{kind}|{path.stem}|P|2.5"
    person = f"PID|1||{patient}^^^NORTH^MR||||19800615"
    path.write_text("\n".join([head, f"EVN||{stamp(day)}", person, *segments]) + "\n")


def apl_message(path, patient, day):
    values = (f"OBX|{n}|NM|{test}|||||F" for n, test in enumerate(HL7_TESTS, start=1))
    hl7(path, "ORU^R01", patient, day, f"OBR|1||S{day}|CBC|||{stamp(day)}", *values)


def replayed(*paths, thresholds=(), model=None, **settings):
    site = Settings(**settings)
    read = read_archive(paths, site.intake.sites)
    assert read.faults == []
    return report.replay(read, site, model or LabModel.bundled(), thresholds)


def rates(found):
    return {(rate.action, rate.ward): rate.count for rate in found.rates}


def simulated(count):
    mix = {"APL": 0.3, "AML": 0.5, "ALL": 0.2}
    for patient in simulate_patients(count, seed=3, mix=mix):
        names = (name for name in patient if name not in ("id", "diagnosis", "age"))
        yield patient["id"], {name: patient[name] for name in names if "myelo" not in name}


@pytest.mark.parametrize("mode", ["live", "silent"])
def test_old_results_page_as_they_would_have_on_their_day(tmp_path, mode):
    file = table(tmp_path / "a.csv", ("P1", "ED", 0, APL), ("P2", "ICU", 10, NORMAL))
    found = replayed(file, alerts={"mode": mode})
    assert (found.pages, found.pages_per_day, found.admissions) == (1, 0.1, 2)
    assert (rates(found), found.unpaged) == ({("apl_alert", "ED"): 1}, {})


def test_a_patients_rows_come_one_time_after_another(tmp_path):
    counts = {"WBC_G_L": 60, "Platelets_G_L": 18, "Blasts_percent": 80}
    found = replayed(table(tmp_path / "a.csv", ("P1", "ED", 1, APL), ("P1", "ED", 0, counts)))
    assert (found.results, found.admissions, found.pages) == (2, 1, 2)


def test_a_page_counts_for_the_ward_of_its_time(tmp_path):
    found = replayed(table(tmp_path / "a.csv", ("P1", "ICU", 1, APL), ("P1", "ED", 0, APL)))
    assert rates(found) == {("apl_alert", "ED"): 1}


def test_neither_the_order_of_files_nor_a_repeat_matters(tmp_path):
    early = table(tmp_path / "a.csv", ("P1", "ED", 0, APL))
    late = table(tmp_path / "b.csv", ("P1", "ICU", 2, APL))
    assert rates(replayed(late, early, late)) == {("apl_alert", "ED"): 1}


def test_a_merged_patient_pages_once(tmp_path):
    apl_message(tmp_path / "1.hl7", "OLD", 0)
    apl_message(tmp_path / "2.hl7", "NEW", 2)
    assert replayed(tmp_path).pages == 2
    hl7(tmp_path / "3.hl7", "ADT^A40", "NEW", 1, "MRG|OLD^^^NORTH^MR")
    found = replayed(tmp_path)
    assert (found.pages, found.admissions) == (1, 1)


def test_a_coded_leukaemia_is_listed_and_not_paged(tmp_path):
    hl7(tmp_path / "2.hl7", "ADT^A08", "P1", 0, "DG1|1||C92.40^APL^I10|||F")
    apl_message(tmp_path / "1.hl7", "P1", 1)
    found = replayed(tmp_path)
    assert (found.pages, found.unpaged) == (0, {"known_leukaemia": 1})


def test_undated_values_are_replayed_and_give_no_daily_rate(tmp_path):
    found = replayed(table(tmp_path / "a.csv", ("P1", "ED", None, APL)))
    assert (found.pages, found.pages_per_day, found.start) == (1, None, None)
    assert found.undated_values == found.values == len(APL)


def test_another_threshold_gives_what_a_whole_replay_with_it_gives(tmp_path, monkeypatch):
    # Each patient has several unlike panels, so that thresholds part ways in the midst of a stay.
    panels = (
        (f"P{day % 12}", "ED", day / 6, values) for day, (_, values) in enumerate(simulated(60))
    )
    file = table(tmp_path / "a.csv", *panels)
    wholes = [
        replayed(file, thresholds=[each], model=LabModel.bundled().for_site(each)).thresholds[0]
        for each in (0.05, 0.3, 0.9, 0.99)
    ]
    monkeypatch.setattr(report, "_PATIENTS_PER_BATCH", 8)
    trials = replayed(file, thresholds=[0.99, 0.05, 0.9, 0.3]).thresholds
    others = [(each.admissions, each.pages) for each in trials if not each.in_force]
    assert others == [(whole.admissions, whole.pages) for whole in wholes]
    assert len(set(others)) > 2


def test_reading_on_every_core_gives_the_archive_that_one_core_reads(tmp_path, monkeypatch):
    table(tmp_path / "long.csv", *((f"P{day % 5}", "ED", day, APL) for day in range(9)))
    write_patients(simulate_patients(7, seed=4), tmp_path / "wide.csv")
    for number, patient in enumerate(("OLD", "NEW", "")):
        apl_message(tmp_path / f".{number}", patient, number)
    hl7(tmp_path / ".3", "ADT^A40", "NEW", 1, "MRG|OLD^^^NORTH^MR")
    (tmp_path / "all.hl7").write_text("".join((tmp_path / f".{n}").read_text() for n in range(4)))

    def read():
        found = read_archive([tmp_path], {})
        ids = [[each.unpack().id for each in own] for own in found.patients()]
        return ids, found.period, found.values, found.undated_values, found.faults

    whole = read()
    monkeypatch.setattr(archive, "_PARTS_PER_PROCESS", 2)
    assert read() == whole
    assert len(whole[0]) >= 5 + 7 + 1


def test_the_command_names_a_bad_file_replays_the_rest_and_stores_nothing(tmp_path, data_dir):
    table(tmp_path / "a.csv", ("P1", "ED", 0, APL))
    (tmp_path / "notes.txt").write_text("Exported on Monday")
    done = hemastream("labs", "replay", tmp_path, "--json", check=False)
    found = json.loads(done.stdout)
    assert (done.returncode, found["pages"], found["faults"]) == (1, 1, 1)
    assert "notes.txt" in done.stderr
    assert "outcomes" not in found
    assert not data_dir.exists()
