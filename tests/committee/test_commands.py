import json
import os
from dataclasses import replace

import pytest

from hemastream.flow.simulation import simulate_cohort, write_case, write_cohort
from tests.committee.cohorts import described
from tests.support.command import hemastream, hemastream_json

MIX = {"normal": 1, "CLL": 1}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    manifest = write_cohort(simulate_cohort(20, 56, events=2000, mix=MIX), folder)
    (folder / "SIM-56-0003_tube2.fcs").write_bytes(b"FCS3.1")
    hemastream("flow", "train", manifest, "--out", folder / "model")
    return folder / "model"


def test_training_writes_a_card_and_lists_what_it_left_out(trained):
    assert "| CLL-like |" in (trained / "model-card.md").read_text(encoding="utf-8")
    assert "SIM-56-0003" in (trained / "left-out.csv").read_text(encoding="utf-8")
    assert "label_probability" in (trained / "suspect-labels.csv").read_text(encoding="utf-8")


def test_a_manifest_is_scored_without_the_training_libraries(trained, tmp_path):
    cases = simulate_cohort(2, 57, events=2000, mix=MIX)
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    arguments = ("flow", "score", write_cohort(cases, tmp_path), "--model", trained, "--json")
    done = hemastream(*arguments, env=environment)
    printed = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(row["case_id"], row["diagnosis"]) for row in printed] == [
        (case.case_id, {"normal": "NC", "CLL": "CLL-like"}[case.diagnosis]) for case in cases
    ]
    assert all(row["trust"] != "confident" and "atypical" in row for row in printed)
    assert "numpy" in done.stderr
    assert "sklearn" not in done.stderr
    assert "pandas" not in done.stderr


def test_a_folder_is_scored_and_reported(trained, tmp_path):
    write_case(simulate_cohort(1, 58, events=2000, mix=MIX)[0], tmp_path / "in")
    arguments = ("flow", "score", tmp_path / "in", "--model", trained, "--reports", tmp_path)
    (printed,) = hemastream_json(*arguments)
    report = json.loads((tmp_path / "SIM-58-0001.json").read_bytes())
    assert report["diagnosis"]["label"] == printed["diagnosis"]
    assert printed["needs_review"] == bool(report["review_reasons"])
    assert printed["headline"] == report["headline"]
    assert (tmp_path / "SIM-58-0001.html").is_file()


def test_cases_that_cannot_be_scored_are_named_and_the_rest_carry_on(trained, tmp_path):
    good, cut, real = simulate_cohort(3, 59, events=2000, mix=MIX)
    tubes = [described(tube, simulated=False) for tube in real.read()]
    write_cohort([good, cut, replace(real, read=lambda: tubes)], tmp_path)
    file = tmp_path / "SIM-59-0002_tube1.fcs"
    file.write_bytes(file.read_bytes()[:-500])
    done = hemastream("flow", "score", tmp_path / "manifest.csv", "--model", trained, check=False)
    assert done.returncode == 1
    assert "SIM-59-0001" in done.stdout
    assert "Case SIM-59-0002" in done.stderr
    assert "Case SIM-59-0003: A model trained on simulated cases" in done.stderr
