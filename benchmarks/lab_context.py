"""The figures on whole stays in docs/lab-methods.md: `python -m benchmarks.lab_context`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from math import isnan
from typing import NamedTuple, get_args
from zlib import crc32

import numpy as np

from benchmarks.lab_accuracy import DATA, PATIENTS, Rows, show
from hemastream.labs.admissions import History, add_result, score_results
from hemastream.labs.classifiers.subtypes import APL
from hemastream.labs.model import LabModel
from hemastream.labs.rules.context import Context
from hemastream.labs.table import LabTable, read_file
from hemastream.labs.training.cohort import TrainingCohort, read_cohort, read_controls
from hemastream.labs.training.recipe import CrossValidation, Recipe, cross_validate
from hemastream.labs.values import COLUMNS
from hemastream.validation.metrics import proportion
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.results import Analyte, LabResult, Observation
from hemastream_schemas.scores import URGENCY

Panel = dict[str, float]

SOURCES = {"mimic3demo": "MIMIC-III demo", "tongji": "Tongji", "eicudemo": "eICU demo"}
COAGULATION = ("Fibrinogen_g_L", "PT_percent")
NORMAL = {
    "WBC_G_L": 7.0,
    "ANC_G_L": 4.2,
    "Lymphocytes_G_L": 2.0,
    "Monocytes_G_L": 0.5,
    "Platelets_G_L": 250.0,
}


class WithoutContext(LabModel):
    def in_context(self, assessment: Assessment, context: Context) -> Assessment:
        return assessment


class Admission(NamedTuple):
    """Its urgencies."""

    source: str
    chose_the_rules: bool
    without_context: int
    final: int
    streamed: int
    """The highest at any time, when each collection arrives by itself."""


def main() -> None:
    show(whole_stays(LabModel.bundled()))
    cohort, _ = read_cohort(PATIENTS)
    controls, _ = read_controls(DATA / "labs" / "controls-vienna.csv")
    show(apl_with_a_past(cohort, cross_validate(cohort, Recipe(controls))))


def whole_stays(model: LabModel) -> Rows:
    yield [
        *("Stays", "Admissions", "Alerts without context", "Alerts", "Alerts per 1,000 (95%)"),
        *("Alerts at any time", "Urgent without context", "Urgent", "Urgent at any time"),
    ]
    everyone = [each for source in SOURCES for each in admissions(source, model)]
    groups = {
        "Half that chose the rules": [each for each in everyone if each.chose_the_rules],
        "Other half": [each for each in everyone if not each.chose_the_rules],
        **{name: [each for each in everyone if each.source == s] for s, name in SOURCES.items()},
        "All": everyone,
    }
    for name, group in groups.items():
        urgencies = np.array([(each.without_context, each.final, each.streamed) for each in group])
        alerted = urgencies == URGENCY["apl_alert"]
        before, after, ever = map(str, alerted.sum(axis=0))
        rate = proportion(alerted[:, 1])
        value, low, high = (1000 * (each or 0) for each in (rate.value, rate.low, rate.high))
        yield [
            *(name, f"{len(group):,}", before, after, f"{value:.1f} ({low:.1f}–{high:.1f})", ever),
            *map(str, (urgencies >= URGENCY["order_coagulation"]).sum(axis=0)),
        ]


def admissions(source: str, model: LabModel) -> Iterable[Admission]:
    content = read_file(DATA / "stays" / f"{source}.csv", {})
    assert not isinstance(content, LabTable)
    plain = WithoutContext(model.parts, model.card, model.file_hash, model.thresholds)
    patients = defaultdict(list)
    for result in content.results:
        patients[result.patient].append(result)
    for patient, results in patients.items():
        highest = most_urgent(by_collection(results), model)
        pairs = zip(score_results(results, plain), score_results(results, model), strict=True)
        for before, after in pairs:
            yield Admission(
                source,
                crc32(patient.id.encode()) % 2 == 0,
                URGENCY[before.assessment.action],
                URGENCY[after.assessment.action],
                highest[after.admission_id],
            )


def by_collection(results: Iterable[LabResult]) -> list[LabResult]:
    parts = []
    for result in results:
        collections = defaultdict(list)
        for each in result.observations:
            collections[each.collected_at or result.received_at].append(each)
        parts += [
            result.model_copy(update={"observations": tuple(observations), "received_at": time})
            for time, observations in collections.items()
        ]
    return sorted(parts, key=lambda part: part.received_at)


def most_urgent(results: Iterable[LabResult], model: LabModel) -> Mapping[str, int]:
    """By admission, the highest urgency that was ever published."""
    history, highest = History(), defaultdict[str, int](int)
    for result in results:
        history, scores = add_result(history, result, model)
        for score in scores:
            former = [highest.pop(name, 0) for name in (score.admission_id, *score.replaces)]
            highest[score.admission_id] = max(URGENCY[score.assessment.action], *former)
    return highest


def apl_with_a_past(cohort: TrainingCohort, validation: CrossValidation) -> Rows:
    """Real APL panels behind simulated counts, each scored without its own centre."""
    yield ["Simulated earlier counts", "APL that alert", "95% interval"]
    pasts: dict[str, Callable[[Panel], dict[int, Panel]]] = {
        "None": lambda _: {},
        "Normal, 6 weeks before": lambda _: {42: NORMAL},
        "Normal, 14 and 7 days before": lambda _: {14: NORMAL, 7: NORMAL},
        "Platelets 1.25 times as high 1 day before": lambda apl: {1: falling(apl, 1.25)},
        "Platelets twice as high 3 days before": lambda apl: {3: falling(apl, 2)},
        "Platelets 3 times as high 3 days before": lambda apl: {3: falling(apl, 3)},
        "Halfway to normal 2 days before": lambda apl: {2: halfway_to_normal(apl)},
        "Normal, 2 days before": lambda _: {2: NORMAL},
    }
    patients = [
        (fold.model, {name: x for name, x in zip(COLUMNS, row, strict=True) if not isnan(x)})
        for fold in validation.folds
        for row in cohort.values[fold.patients & (cohort.subtypes == APL)].tolist()
    ]
    for name, past in pasts.items():
        highest = [max(most_urgent(arrivals(past(x), x), model).values()) for model, x in patients]
        alerted = np.array(highest) == URGENCY["apl_alert"]
        share = proportion(alerted)
        yield [name, f"{alerted.sum()} of {len(alerted)}", f"{share.low:.0%}–{share.high:.0%}"]


def count_of(panel: Panel) -> Panel:
    return {name: value for name, value in panel.items() if name not in COAGULATION}


def falling(apl: Panel, factor: float) -> Panel:
    return {name: x * factor if name == "Platelets_G_L" else x for name, x in count_of(apl).items()}


def halfway_to_normal(apl: Panel) -> Panel:
    """By the geometric mean, since counts rise and fall by a factor."""
    return {name: (apl[name] * normal) ** 0.5 for name, normal in NORMAL.items() if name in apl}


def arrivals(past: Mapping[int, Panel], apl: Panel) -> list[LabResult]:
    """The earlier counts by days before, then the count, and coagulation an hour later."""
    now = datetime.now(UTC)
    panels = {now - timedelta(days=days): panel for days, panel in past.items()}
    panels[now] = count_of(apl)
    panels[now + timedelta(hours=1)] = {name: apl[name] for name in COAGULATION if name in apl}
    return [
        LabResult(
            id=content_id(time),
            patient=Patient(id="SIM-001", authority="SIM"),
            age=apl.get("age"),
            observations=tuple(
                Observation(analyte=name, value=panel[name], collected_at=time)
                for name in get_args(Analyte)
                if name in panel
            ),
            received_at=time,
        )
        for time, panel in panels.items()
    ]


if __name__ == "__main__":
    main()
