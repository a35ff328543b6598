"""Other people's data, dropped into the inboxes of `hemastream run`."""

import csv
import shutil

from tests.deployment.installation import installed
from tests.support.command import hemastream


def train_on_part(cohort, out):
    """Every third case of each diagnosis is left out. Returns those rows."""
    with (cohort / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    left_out = []
    for diagnosis in {row["diagnosis"] for row in rows}:
        left_out += [row for row in rows if row["diagnosis"] == diagnosis][2::3]
    manifest = out.with_suffix(".csv")
    with manifest.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(
            row | {"file": cohort / row["file"]} for row in rows if row not in left_out
        )
    hemastream("flow", "train", manifest, "--out", out, "--scale", "stored")
    return [row | {"file": cohort / row["file"]} for row in left_out]


def test_real_patients_and_two_panels_are_scored_side_by_side(outside_data, tmp_path, data_dir):
    left_out = [
        row
        for name in ("flowcap-aml", "optimalflow")
        for row in train_on_part(outside_data / "cohorts" / name, tmp_path / name)
    ]
    hemastream("models", "install", tmp_path / "optimalflow", "--use")

    with installed(tmp_path, tmp_path / "flowcap-aml", data_dir=data_dir) as site:
        shutil.copy(outside_data / "aipal" / "patients.csv", tmp_path / "labs")
        for row in left_out:
            shutil.copy(row["file"], site.flow_inbox)
        site.wait_until(lambda: len(site.listed("reports", "list")) == len(left_out), pause=1)
        site.wait_until(lambda: len(site.listed("alerts", "list", "--all")) == 906, pause=1)
        reports = {report["case_id"]: report for report in site.listed("reports", "list")}
        actions = [alert["action"] for alert in site.listed("alerts", "list")]
        assert site.listed("dead-letters", "list") == []

    assert actions.count("apl_alert") > 100
    outcomes = [(row["diagnosis"], reports[row["file"].stem]) for row in left_out]
    assert all(report["status"] == "complete" for _, report in outcomes)
    wrong = [
        report
        for truth, report in outcomes
        if (truth == "normal") != (report["diagnosis"] in ("NC", "normal"))
    ]
    assert len(wrong) <= 2
    assert all(report["trust"] != "confident" for report in wrong)
