import os

import numpy as np

from hemastream.labs.model import LabModel
from hemastream.labs.values import as_matrix
from tests.lab_models.patients import AML, APL, HEALTHY, cohort, write_cohort, write_table
from tests.support.command import hemastream, hemastream_json


def message(number, *results):
    segments = [
        f"MSH|^~\\&|LIS|LAB|HS|H|202401011{number}00+0000||ORU^R01|{number}|P|2.5.1",
        "PID|1||SIM-100^^^LAB",
        f"OBR|1||S{number}|panel|||202401011{number}00+0000",
        *(f"OBX|1|NM|{code}^^LN||{value}|{unit}|||||F" for code, value, unit in results),
    ]
    return "\r".join(segments) + "\r"


def test_a_table_gives_a_line_for_each_row(tmp_path):
    table = write_table(tmp_path / "ward.csv", as_matrix([APL, HEALTHY, {"age": 50}]))
    apl, healthy, unknown = hemastream_json("labs", "score", table)
    assert (apl["id"], apl["apl"], apl["action"]) == ("SIM-000", "suspected", "apl_alert")
    assert set(apl["probabilities"]) == set(apl["contributions"]) == {"ALL", "AML", "APL"}
    assert (healthy["apl"], healthy["action"]) == ("unlikely", "none")
    assert (unknown["probabilities"], unknown["outlier"]) == (None, False)


def test_a_table_that_is_shared_among_the_cores_keeps_its_order_and_each_rows_notes(tmp_path):
    kinds = as_matrix([APL, HEALTHY, AML | {"Platelets_G_L": 99_999}])
    table = write_table(tmp_path / "archive.csv", np.tile(kinds, (3400, 1)))
    scored = hemastream_json("labs", "score", table)
    assert [each.pop("id") for each in scored] == [f"SIM-{row:03}" for row in range(10_200)]
    assert scored == scored[:3] * 3400
    assert [bool(each["notes"]) for each in scored[:3]] == [False, False, True]


def test_people_see_the_alert_first_and_wait_for_no_heavy_import(tmp_path):
    table = write_table(tmp_path / "ward.csv", as_matrix([HEALTHY, AML, APL]))
    done = hemastream("labs", "score", table, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout.index("SIM-002") < done.stdout.index("SIM-001")
    assert "fit the pattern of APL" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"sklearn", "xgboost", "pandas", "scipy", "numba"}


def test_messages_in_several_files_make_one_admission_despite_a_bad_file(tmp_path):
    files = [tmp_path / name for name in ("count.hl7", "empty.csv", "coagulation.hl7")]
    files[0].write_text(message(1, ("6690-2", 1.9, "10*9/L"), ("777-3", 18, "10*9/L")))
    files[1].write_text("")
    files[2].write_text(message(2, ("3255-7", 80, "mg/dL")))
    done = hemastream("labs", "score", *files, "--json", check=False)
    (line,) = done.stdout.splitlines()
    assert '"id":"SIM-100"' in line
    assert '"action":"apl_alert"' in line
    assert (done.returncode, "empty.csv" in done.stderr) == (1, True)


def test_the_sites_threshold_applies(tmp_path, monkeypatch):
    monkeypatch.setenv("HEMASTREAM_SCORING_ALERT_THRESHOLD", "0.00001")
    table = write_table(tmp_path / "ward.csv", as_matrix([AML]))
    assert hemastream_json("labs", "score", table)[0]["action"] == "apl_alert"


def test_training_compares_writes_a_card_and_activates_nothing(tmp_path, data_dir):
    table = write_cohort(tmp_path / "archive.csv", cohort(40))
    out = tmp_path / "model"
    (report,) = hemastream_json("labs", "train", table, "--out", out, "--credit", "Simulated.")
    for auroc in (report["auroc"]["APL"], report["in_use"]["auroc"]["APL"]):
        assert np.diff([0.9, auroc["low"], auroc["value"], auroc["high"]]).min() >= 0
    assert report["shares"]["Count only: APL with any action"]["value"] == 1
    model = LabModel.load(out)
    assert model.file_hash == report["model"]
    assert all(text in model.card for text in ("120 adults", "Simulated.", "In use", "Each centre"))
    assert {"North", "South", "West", "Lyon"} < set(model.centres)
    assert not (data_dir / "models").exists()
