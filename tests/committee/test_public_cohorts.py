import pandas as pd
import pytest

from hemastream.flow.cohort import summarise_cohort
from hemastream.flow.manifest import read_manifest
from hemastream.flow.training import fit
from tests.committee.cohorts import judge


def without(cohort, position):
    return fit(cohort.subset(i for i in range(len(cohort.cases)) if i != position))


def test_nineteen_measured_aml_cases_train_a_useful_but_modest_model(outside_data):
    cohort = summarise_cohort(read_manifest(outside_data / "cohorts/flowcap-aml/labels.csv"))
    said = [judge(case.summary, without(cohort, i)) for i, case in enumerate(cohort.cases)]
    assert sum(d.label == case.diagnosis for d, case in zip(said, cohort.cases, strict=True)) >= 17
    assert "confident" not in {diagnosis.trust for diagnosis in said}


@pytest.mark.parametrize("case_id", ["Cytometry22", "Cytometry25", "Cytometry26"])
def test_the_top_population_of_an_unseen_lymphoma_is_its_labelled_clone(outside_data, case_id):
    folder = outside_data / "cohorts/optimalflow"
    cases = read_manifest(folder / "labels.csv")
    position = [case.case_id for case in cases].index(case_id)
    model = without(summarise_cohort(cases, scale="stored"), position)
    prepared = model.prepare(cases[position].read())
    diagnosis = model.diagnose(prepared, model.check(prepared))
    labels = pd.read_csv(folder / "event_labels" / f"{case_id}.csv.gz").iloc[:, -1]
    abnormal = labels.str.startswith("Abnormal").to_numpy()
    top = prepared.mask(diagnosis.populations[0])
    assert not diagnosis.normal
    assert abnormal[top].mean() > 0.75
    assert top[abnormal].mean() > 0.5
