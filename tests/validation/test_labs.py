import json

import numpy as np
import pandas as pd
import pytest

from hemastream.errors import InputError
from hemastream.labs.model import LabModel
from hemastream.labs.table import read_lab_table
from hemastream.labs.training.cohort import read_cohort
from hemastream.labs.training.subtypes import fit_adult
from hemastream.validation.labs import cautions, evaluate, read_probabilities
from hemastream.validation.labs.analyses import alerting, distributions, performance
from hemastream.validation.labs.cohort import assemble
from tests.support.command import hemastream


def simulated(count, seed=0):
    """Patients with plausible values, in whom APL lowers fibrinogen and ALL lowers age."""
    rng = np.random.default_rng(seed)
    diagnosis = np.resize(["ALL", "AML", "APL"], count)
    medians = {
        "age": np.where(diagnosis == "ALL", 30, 55),
        "WBC_G_L": 12,
        "Monocytes_G_L": 0.2,
        "Lymphocytes_G_L": 2,
        "Platelets_G_L": 55,
        "LDH_UI_L": 500,
        "Fibrinogen_g_L": np.where(diagnosis == "APL", 1.4, 3.8),
        "PT_percent": 75,
    }
    values = {name: median * rng.lognormal(0, 0.2, count) for name, median in medians.items()}
    values |= {"MCV_fL": rng.normal(92, 6, count), "MCHC_g_L": rng.normal(340, 10, count)}
    ids = [f"SIM-{number}" for number in range(count)]
    return pd.DataFrame({"id": ids, "diagnosis": diagnosis, **values}).round(2)


def as_table(frame):
    return read_lab_table(frame.to_csv(index=False).encode())


def cohort_of(frame, **options):
    return assemble(as_table(frame), LabModel.bundled(), **options)


def test_published_probabilities_give_the_authors_aurocs(outside_data):
    table = read_lab_table(outside_data / "aipal/patients.csv")
    given = read_probabilities(outside_data / "aipal/published-outputs.csv", table.ids)
    report = evaluate(table, LabModel.bundled(), probabilities=given)
    centres = report.summary["by"]["centre"]
    found = {name: round(centre["ALL"]["value"], 3) for name, centre in centres.items()}
    assert found == {"lyon": 0.963, "nantes": 0.938, "clermont": 0.948, "mondor": 0.782}
    assert [round(centres[name]["APL"]["value"], 3) for name in ("lyon", "nantes")] == [0.987, 0.99]
    assert centres["mondor"]["APL"]["value"] is None
    assert "marks 477" in report.warnings[0]


def test_the_command_prints_one_object_and_writes_the_report(tmp_path, data_dir):
    simulated(60).to_csv(tmp_path / "patients.csv", index=False)
    [line] = hemastream("labs", "evaluate", tmp_path / "patients.csv", "--json").stdout.splitlines()
    printed = json.loads(line)
    assert list(printed["auroc"]) == ["ALL", "AML", "APL"]
    assert all(each["low"] <= each["value"] <= each["high"] for each in printed["auroc"].values())
    assert printed["model"] == LabModel.bundled().hash
    panels = {each["panel"] for each in printed["partial_panels"]}
    assert panels == {"count only", "no differential", "no coagulation"}
    [folder] = (data_dir / "validation").iterdir()
    assert printed["report"] == str(folder / "report.html")
    assert json.loads((folder / "report.json").read_bytes())["summary"]["auroc"] == printed["auroc"]


def test_the_diagnosis_changes_no_score_and_no_filter():
    frame = simulated(90)
    frame.loc[::7, "LDH_UI_L"] *= 40
    first, second = (
        cohort_of(frame),
        cohort_of(frame.assign(diagnosis=frame.diagnosis.values[::-1])),
    )
    assert first.outlier.any()
    assert np.array_equal(first.probabilities, second.probabilities)
    cutoffs = LabModel.bundled().parts.cutoffs
    np.testing.assert_equal(*(performance.selections(each, cutoffs) for each in (first, second)))


def test_every_row_is_evaluated_or_counted_under_one_reason():
    frame = simulated(40)
    frame.loc[0:1, "diagnosis"] = ["CML", ""]
    frame.loc[3, "id"] = "SIM-2"
    frame.loc[4, "age":] = np.nan
    frame.loc[5, ["MCV_fL", "LDH_UI_L", "PT_percent"]] = np.nan
    frame.loc[6, ["MCV_fL", "LDH_UI_L"]] = np.nan
    cohort = cohort_of(frame)
    assert [rows.nonzero()[0].tolist() for rows in cohort.exclusions.values()] == [
        [0, 1],
        [3],
        [4],
        [5],
    ]
    assert cohort.included.sum() == 35
    assert any("'CML' (1)" in warning for warning in cautions.about_patients(cohort))


def test_a_centre_without_coagulation_is_evaluated_with_a_warning():
    frame = pd.concat([simulated(30).assign(Centre="North"), simulated(30).assign(Centre="South")])
    frame.loc[frame.Centre == "South", ["Fibrinogen_g_L", "PT_percent", "LDH_UI_L"]] = np.nan
    cohort = cohort_of(frame)
    assert cohort.included.all()
    assert any("South has LDH, fibrinogen" in text for text in cautions.about_patients(cohort))


def test_the_studys_minimum_sizes_withhold_figures_and_intervals():
    frame = simulated(29).assign(diagnosis=["aml"] * 20 + ["B-ALL"] * 9)
    cohort = cohort_of(frame)
    measures = performance.measures(cohort, {"all": cohort.included}, 0).set_index("subtype")
    assert measures["with_subtype"].tolist() == [9, 20, 0]
    assert measures["auroc"].notna().tolist() == [False, True, False]
    assert measures["auroc_low"].isna().all()


def test_one_patient_with_few_columns_still_gets_a_report():
    frame = simulated(1).drop(columns=["age", "PT_percent", "Fibrinogen_g_L"])
    report = evaluate(as_table(frame), LabModel.bundled(), controls=as_table(simulated(2)))
    assert [each["value"] for each in report.summary["auroc"].values()] == [None] * 3
    assert "APL is not validated" in report.html()


def test_groups_ignore_letter_case_and_a_wrong_heading_is_named():
    frame = simulated(4).assign(Gender=["M", "male", "f", ""], ward=["ICU", "icu ", "2", "2"])
    groupings = cohort_of(frame, by=["Ward"]).groupings
    assert {name: rows.sum() for name, rows in groupings["sex"].items()} == {
        "female": 1,
        "male": 2,
        "not given": 1,
    }
    assert list(groupings["Ward"]) == ["2", "ICU"]
    with pytest.raises(InputError, match="No column is headed 'risk'"):
        cohort_of(frame, by=["risk"])


@pytest.mark.parametrize(
    ("column", "factor", "named"),
    [
        ("Fibrinogen_g_L", 100, "fibrinogen"),
        ("Fibrinogen_g_L", 2.94, "fibrinogen"),
        ("LDH_UI_L", 1 / 60, "LDH"),
        ("MCHC_g_L", 0.1, "MCHC"),
        ("Platelets_G_L", 0.1, "platelets"),
    ],
)
def test_a_wrong_unit_at_one_centre_is_named(column, factor, named):
    frame = simulated(80).assign(site=["North", "South"] * 40)
    frame.loc[frame.site == "South", column] *= factor
    table = distributions.distributions(cohort_of(frame), LabModel.bundled().parts.quantiles["all"])
    [warning] = distributions.unit_warnings(table)
    assert named in warning
    assert "South" in warning


def test_a_models_own_training_patients_are_recognised_and_others_are_not():
    taught, others = simulated(400, seed=1), simulated(400, seed=2)
    for frame in (taught, others):
        frame.loc[::2, "diagnosis"] = np.roll(frame.diagnosis[::2], 1)
    adult = fit_adult(read_cohort(taught.to_csv(index=False).encode())[0])
    model = LabModel.of(LabModel.bundled().parts.model_copy(update={"adult": adult}))
    seen, unseen = (
        list(cautions.about_training(assemble(as_table(frame), model), model))
        for frame in (taught, others)
    )
    assert seen[0].startswith("NOT A VALIDATION")
    assert not unseen


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"site": "NANTES"}, ["MAY BE NO VALIDATION: the model learnt from patients of Nantes."]),
        ({"Hospital": "Henri-Mondor"}, ["patients of Mondor."]),
        ({}, ["Clermont, Lyon, Mondor, Nantes. Without each patient's `centre`"]),
        ({"site": "Adults"}, []),
    ],
)
def test_the_bundled_models_centres_draw_a_warning_unless_they_are_ruled_out(columns, expected):
    cohort = cohort_of(simulated(30).assign(**columns))
    warnings = cautions.about_training(cohort, LabModel.bundled())
    assert all(part in warning for part, warning in zip(expected, warnings, strict=True))


def test_the_threshold_in_use_gives_the_alerts_that_the_service_raises():
    cohort = cohort_of(simulated(90))
    controls = LabModel.bundled().score(as_table(simulated(200, seed=3)).values)
    points = alerting.trade_off(cohort, controls)
    [current] = points[points.remark == "in use"].itertuples()
    alerts = alerting.actions(cohort, controls).set_index("diagnosis")["apl_alert"]
    assert current.APL_found == alerts["APL"] > 0
    assert current.alerts_per_1000_controls == pytest.approx(5 * alerts["controls"])
    assert points.alerts_per_1000_controls.is_monotonic_decreasing


def test_given_probabilities_are_matched_by_id_however_they_were_saved():
    saved = b"Results\n\nID;P_APL;P_AML;P_ALL\nb;0,7;0,2;0,1\nc;NA;NA;NA\na;0;1;0\n"
    expected = [[0, 1, 0], [0.1, 0.2, 0.7], [np.nan] * 3, [np.nan] * 3]
    np.testing.assert_equal(read_probabilities(saved, ["a", "b", "c", "d"]), expected)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,10,20,70", "add up to 1"),
        ("a,0.5,0.5,x", "Row 2"),
        ("z,1,0,0", "None of the patients"),
        ("a,1,0,0\na,0,1,0", "twice"),
    ],
)
def test_unusable_probabilities_are_refused_with_the_cause(rows, cause):
    with pytest.raises(InputError, match=cause):
        read_probabilities(f"id,p_ALL,p_AML,p_APL\n{rows}\n".encode(), ["a"])
