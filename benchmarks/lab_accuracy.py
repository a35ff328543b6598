"""The figures in docs/lab-methods.md: `python -m benchmarks.lab_accuracy`."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.labs import published
from hemastream.labs.classifiers.subtypes import APL, SUBTYPES
from hemastream.labs.model import LabModel
from hemastream.labs.rules.decisions import Labels
from hemastream.labs.table import read_lab_table
from hemastream.labs.training.cohort import TrainingCohort, read_cohort, read_controls
from hemastream.labs.training.recipe import CrossValidation, HeldOut, Recipe, cross_validate
from hemastream.labs.training.variants import PARTIAL_PANELS, VARIANTS, reaches_a_doctor, without
from hemastream.validation.metrics import auroc

DATA = Path(os.environ.get("HEMASTREAM_TEST_DATA", "../shared/data"))
PATIENTS = DATA / "aipal" / "patients.csv"
TEST_ONLY = ("tongji", "mimic4demo", "mimic3demo", "eicudemo")
ALERTS_PER_THOUSAND = (1.5, 2, 2.5, 3, 5, 10, 21)

Rows = Iterator[list[str]]


def main() -> None:
    cohort, _ = read_cohort(PATIENTS)
    controls, _ = read_controls(DATA / "labs" / "controls-vienna.csv")
    with TemporaryDirectory() as folder:
        aipal = published.install(Path(folder), DATA / "aipal" / "upstream")
    ours = cross_validate(cohort, Recipe(controls))
    show(by_centre(cohort, ours.score_patients(cohort.values)))
    show(by_panel(cohort, controls, ours))
    unseen = unseen_by_published(cohort)
    show(curve(cohort, controls, ours, aipal, unseen))
    show(either_model(cohort, controls, ours, aipal, unseen))
    show(test_only())


def by_centre(cohort: TrainingCohort, scores: HeldOut) -> Rows:
    yield [
        *("Centre left out", *(f"AUROC {name}" for name in SUBTYPES), "APL that alert"),
        *("Adults set aside", "Wrong if set aside", "Wrong otherwise"),
    ]
    wrong = scores.probabilities.argmax(axis=1) != cohort.subtypes
    groups = {name.title(): cohort.centres == name for name in sorted(set(cohort.centres))}
    for name, rows in (groups | {"Pooled": np.ones(len(cohort), dtype=bool)}).items():
        truth, adults = cohort.subtypes[rows], rows & ~cohort.is_child
        areas = (auroc(truth == k, scores.probabilities[rows, k], 0) for k in range(len(SUBTYPES)))
        yield [
            name,
            *(f"{area.value:.3f}" for area in areas),
            count(alerts(scores)[rows][truth == APL]),
            percent(scores.outlier[adults]),
            count(wrong[adults & scores.outlier]),
            percent(wrong[adults & ~scores.outlier]),
        ]


def by_panel(cohort: TrainingCohort, controls: Floats, ours: CrossValidation) -> Rows:
    yield [
        *("Panel", "APL: alert", "APL: doctor", "APL: any action", "APL: `unlikely`"),
        *("Other leukaemias: alert", "Inpatients: alerts per 1,000"),
        *("Inpatients: doctor per 1,000", "Inpatients: any action"),
    ]
    is_apl = cohort.subtypes == APL
    odd = {name: variant for name, (variant, _) in VARIANTS.items()}
    for name, variant in {"as recorded": without(), **PARTIAL_PANELS, **odd}.items():
        patients = ours.score_patients(variant(cohort.values))
        inpatients = ours.score_controls(variant(controls))
        yield [
            name,
            percent(alerts(patients)[is_apl]),
            percent(reaches_a_doctor(patients.action[is_apl])),
            percent(patients.action[is_apl] != "none"),
            str(np.sum(patients.apl[is_apl] == "unlikely")),
            percent(alerts(patients)[~is_apl]),
            per_thousand(alerts(inpatients)),
            per_thousand(reaches_a_doctor(inpatients.action)),
            percent(inpatients.action != "none"),
        ]


def curve(
    cohort: TrainingCohort, controls: Floats, ours: CrossValidation, aipal: LabModel, unseen: Mask
) -> Rows:
    yield [
        *("Alerts per 1,000", "Threshold", "APL", "Other leukaemias"),
        *(f"Same {unseen.sum()} patients: APL, ours", "APL, published p(APL) alone"),
    ]
    is_apl, groups = cohort.subtypes == APL, (cohort.values, controls)
    patients = ours.score_patients(cohort.values).alert_score
    inpatients = ours.score_controls(controls).alert_score
    theirs = [np.nan_to_num(aipal.score(each).probabilities[:, APL]) for each in groups]
    for rate in ALERTS_PER_THOUSAND:
        threshold = np.quantile(inpatients, 1 - rate / 1000)
        alerted = patients >= threshold
        by_aipal = theirs[0] >= np.quantile(theirs[1], 1 - rate / 1000)
        yield [
            *(f"{rate:g}", f"{threshold:.2f}", percent(alerted[is_apl]), percent(alerted[~is_apl])),
            *(count(each[is_apl & unseen]) for each in (alerted, by_aipal)),
        ]


def either_model(
    cohort: TrainingCohort, controls: Floats, ours: CrossValidation, aipal: LabModel, unseen: Mask
) -> Rows:
    yield [
        *("Subtype model", *(f"AUROC {name}" for name in SUBTYPES), "Adults set aside"),
        *("APL that alert", "Other leukaemias", "Inpatients per 1,000"),
    ]
    with_our_screen = [
        fold._replace(
            model=LabModel.of(aipal.parts.model_copy(update={"screen": fold.model.parts.screen}))
        )
        for fold in ours.folds
    ]
    truth = cohort.subtypes[unseen]
    for name, each in {"ours": ours, "published": CrossValidation(with_our_screen, True)}.items():
        scores = HeldOut._make(part[unseen] for part in each.score_patients(cohort.values))
        areas = (auroc(truth == k, scores.probabilities[:, k], 0) for k in range(len(SUBTYPES)))
        yield [
            name,
            *(f"{area.value:.3f}" for area in areas),
            percent(scores.outlier[~cohort.is_child[unseen]]),
            count(alerts(scores)[truth == APL]),
            percent(alerts(scores)[truth != APL]),
            per_thousand(alerts(each.score_controls(controls))),
        ]


def test_only() -> Rows:
    yield ["Set", "Alert", "Doctor", "Any action"]
    model = LabModel.bundled()
    for name in TEST_ONLY:
        action = model.score(read_lab_table(DATA / "labs" / f"controls-{name}.csv").values).action
        yield [name, *by_urgency(action)]
    table = read_lab_table(DATA / "labs" / "leukaemia-beataml.csv")
    for name in ("APL", "AML"):
        action = model.score(table.values[np.array(table.cells.column("diagnosis")) == name]).action
        yield [f"Beat AML, {name}", *by_urgency(action)]


def by_urgency(action: Labels) -> list[str]:
    anything = action != "none"
    urgent = (action == "apl_alert", reaches_a_doctor(action))
    return [*map(count, urgent), f"{count(anything)} ({percent(anything)})"]


def unseen_by_published(cohort: TrainingCohort) -> Mask:
    heading, *lines = PATIENTS.read_bytes().splitlines()
    untrained = [line for line in lines if line.endswith(b"False")]
    rows = {row.tobytes() for row in read_cohort(b"\n".join([heading, *untrained]))[0].values}
    return np.array([row.tobytes() in rows for row in cohort.values])


def alerts(scores: HeldOut) -> Mask:
    return np.asarray(scores.action == "apl_alert")


def count(flags: Mask) -> str:
    return f"{flags.sum()} of {len(flags):,}"


def percent(flags: Mask) -> str:
    return f"{flags.mean():.1%}"


def per_thousand(flags: Mask) -> str:
    return f"{1000 * flags.mean():.1f}"


def show(rows: Rows) -> None:
    headings, *body = rows
    for row in (headings, ["---"] * len(headings), *body):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


if __name__ == "__main__":
    main()
