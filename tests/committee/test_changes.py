"""A changed antibody, dye or instrument, and carrying a model over to it."""

import csv
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from typer.testing import CliRunner

from hemastream.errors import InputError
from hemastream.flow.adapting import adapt
from hemastream.flow.cohort import summarise_cohort
from hemastream.flow.committee.labels import assign_classes
from hemastream.flow.fcs.markers import dye_of
from hemastream.flow.model import FlowModel
from hemastream.flow.preparation.levels import prepare_case
from hemastream.flow.quality.setup import Setup, find_changes
from hemastream.flow.report import compose_report
from hemastream.flow.scoring import score_case
from hemastream.flow.scoring.selection import choose_model
from hemastream.flow.simulation import simulate_case, simulate_cohort, write_cohort
from hemastream_services.cli.main import app
from tests.committee.cohorts import EVENTS, clear_case, described, diagnose, model

NEW = "flowxai-new-instrument"


def restained(tube, marker, /, **fields):
    channels = tube.description.channels
    changed = (c.model_copy(update=fields) if c.marker == marker else c for c in channels)
    return described(tube, channels=tuple(changed))


def without(tubes, *markers):
    for marker in markers:
        tubes = [restained(tube, marker, role="unused") for tube in tubes]
    return tubes


@cache
def new_cohort():
    return summarise_cohort(simulate_cohort(24, seed=61, events=EVENTS, panel=NEW))


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    """The folder that `flow adapt` wrote from cases without HCL, and what it printed."""
    folder = tmp_path_factory.mktemp("adapting")
    model().save(folder / "old")
    cases = simulate_cohort(24, seed=61, events=EVENTS, panel=NEW)
    manifest = write_cohort([case for case in cases if case.diagnosis != "HCL"], folder)
    options = ["--model", str(folder / "old"), "--out", str(folder / "new"), "--json"]
    result = CliRunner().invoke(app, ["flow", "adapt", str(manifest), *options])
    assert result.exit_code == 0, result.output
    return folder / "new", json.loads(result.stdout)


@pytest.mark.parametrize("diagnosis", ["normal", "CLL", "HCL"])
def test_a_replaced_antibody_keeps_the_call_and_caps_its_trust(diagnosis):
    tubes = clear_case(diagnosis)
    changed = diagnose([restained(tube, "FMC7", marker="CD200") for tube in tubes])
    assert (changed.label, changed.trust) == (diagnose(tubes).label, "probable")
    assert "FMC7 is lacking (tube 1); CD200 is new (tube 1)" in changed.doubts[0]
    assert any(vote.tube == "1" for vote in changed.votes)
    assert all(c.marker != "FMC7" for p in changed.populations for c in p.conditions)


def test_nothing_is_read_from_the_column_of_a_lacking_marker():
    case = model().prepare(without(clear_case("MCL"), "FMC7")).summary
    first = case.tubes["1"]
    levels = first.levels.copy()
    levels[:, first.absent[0]] = np.random.default_rng(0).integers(256, size=len(levels))
    noisy = replace(case, tubes=case.tubes | {"1": replace(first, levels=levels)})
    one, other = (model().diagnose(each, model().check(each)) for each in (case, noisy))
    assert other.probabilities == pytest.approx(one.probabilities, abs=1e-5)
    assert other.doubts == one.doubts


def test_a_case_without_a_light_chain_cannot_reassure():
    diagnosis = diagnose(without(clear_case("normal"), "Kappa"))
    assert diagnosis.trust == "challenging"
    assert "Without Kappa, tube 2 cannot rule out an abnormal population." in diagnosis.doubts


@pytest.mark.parametrize("lacking", [("CD19",), ("FMC7", "CD10", "IgM")])
def test_a_file_without_the_gate_or_three_stains_is_not_the_tube(lacking):
    assert model().panel.recognise(without(clear_case("CLL"), *lacking)[0].description) is None


def test_a_whole_tube_is_preferred_and_training_takes_no_other():
    tubes = clear_case("CLL")
    near = without(tubes, "FMC7")
    assert diagnose([*tubes, near[0]]) == diagnose(tubes)
    assert list(prepare_case(model().panel, near).tubes) == ["2", "3"]


def test_a_changed_dye_or_instrument_is_named_and_caps_trust():
    tubes = clear_case("CLL")
    for changed, said in (
        ([restained(t, "CD5", label="CD5 BV421") for t in tubes], "CD5 has the dye BV421, not PB"),
        ([described(t, instrument="Other") for t in tubes], "instrument is Other, not Simulator"),
    ):
        diagnosis = diagnose(changed)
        assert diagnosis.trust == "probable"
        assert said in diagnosis.doubts[0]


def test_a_model_that_recorded_no_setup_says_so():
    control, tube = (
        model().knowledge.controls[0],
        model().prepare(clear_case("CLL")).summary.tubes["1"],
    )
    assert control.check(tube).notes == ()
    (note,) = control.model_copy(update={"setup": None}).check(tube).notes
    assert "cannot notice a new dye" in note


def test_another_serial_number_is_a_change_and_an_unstated_one_is_not():
    def file(serial):
        return described(clear_case("CLL")[0], keywords={"$CYTSN": serial}).description

    tube, setup = model().panel.tubes[0], Setup.learn([file("A1")] * 20 + [file("B2")])
    found = {s: [c.kind for c in find_changes(tube, setup, file(s))] for s in ("A1", "B2", "")}
    assert found == {"A1": [], "B2": ["instrument"], "": []}


@pytest.mark.parametrize(
    "labels",
    [
        ("CD5-PacBlue", "CD5 Pacific Blue", "cd5 pb"),
        ("CD20 PC7", "CD20 PE-Cy7"),
        ("CD19-APCA750", "CD19 APC-Alexa Fluor 750", "CD19 APC-AF750"),
    ],
)
def test_a_respelled_dye_is_the_same_dye(labels):
    (dye,) = set(map(dye_of, labels))
    assert dye


def test_an_adapted_model_is_right_on_the_new_instrument_even_for_a_class_it_lacked(adapted):
    carried = FlowModel.load(adapted[0])
    cases = simulate_cohort(50, seed=62, events=EVENTS, panel=NEW)
    truth = np.array(assign_classes([case.diagnosis for case in cases]).of_cases)
    calls = [diagnose(case.read(), carried) for case in cases]
    right = np.array([call.label for call in calls]) == truth
    assert right.mean() >= 0.85
    assert right[truth == "HCL"].mean() > 0.5
    assert not any("setup" in doubt for call in calls for doubt in call.doubts)


def test_an_adapted_model_is_chosen_for_its_instrument_and_reports(adapted):
    carried = FlowModel.load(adapted[0])
    for panel, expected in (("flowxai", model()), (NEW, carried)):
        files = [tube.description for tube in simulate_case("CLL", 1, events=500, panel=panel)]
        assert choose_model([model(), carried], files) is expected
    (case,) = simulate_cohort(1, seed=63, events=EVENTS, panel=NEW, mix={"CLL": 1})
    scored = score_case([carried], case)
    assert scored.case.diagnosis.populations[0].share_of_events > 0.001
    assert "CLL" in compose_report(*scored).page


def test_the_bridging_record_says_what_changed_and_lists_changed_calls(adapted):
    folder, printed = adapted
    record = (folder / "bridging.md").read_text().replace("\\", "")
    with (folder / "bridging-calls.csv").open(encoding="utf-8-sig") as file:
        changed = [row for row in csv.DictReader(file) if row["old"] != row["adapted"]]
    assert len(changed) == printed["changed_calls"] > 0
    assert all(row["case_id"] in record for row in changed)
    assert "the instrument is Simulator II, not Simulator" in record
    assert "No new case is HCL" in record
    assert printed["results"]["adapted"]["mcc"]["value"] > printed["results"]["old"]["mcc"]["value"]
    assert "SIM-" not in (folder / "model.json").read_text()


def test_adapting_refuses_too_few_cases_and_an_adapted_model(adapted):
    with pytest.raises(InputError, match="at least 6 normal"):
        adapt(model(), new_cohort().subset(range(8)))
    with pytest.raises(InputError, match=f"from model {model().hash}"):
        adapt(FlowModel.load(adapted[0]), new_cohort())
