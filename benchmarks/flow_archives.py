"""The figures in docs/flow-methods.md on archives with wrong labels or screened cases.

Run as `python -m benchmarks.flow_archives [labels] [screening]`.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.metrics import matthews_corrcoef

from benchmarks.flow_accuracy import Call, relabelled, score, summarise, with_classes
from hemastream.flow.cohort import Cohort, SummarisedCase, summarise_cohort
from hemastream.flow.committee.labels import NC
from hemastream.flow.model import FlowModel
from hemastream.flow.preparation.summary import CaseSummary
from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.training import fit

TRAINING_CASES, TEST_CASES, EVENTS, SEED, GAIN_SHIFT = 512, 500, 5000, 14_100, 0.15
SCREENING_TUBE = "1"


def main() -> None:
    parts = sys.argv[1:] or ["labels", "screening"]
    archive = with_classes(summarise_cohort(simulate_cohort(TRAINING_CASES, SEED, events=EVENTS)))
    model = fit(archive)
    new = simulate_cohort(TEST_CASES, SEED + 1, events=EVENTS, gain_shift=GAIN_SHIFT)
    test = summarise(model, new)
    if "labels" in parts:
        for share in (0, 0.02, 0.04, 0.08, 1):
            wrong_labels(archive, test, share)
    if "screening" in parts:
        for share in (0, 0.8, 1):
            screening_first(archive, test, share)


def wrong_labels(archive: Cohort, test: Sequence[SummarisedCase], share: float) -> None:
    """A share of 1 shuffles the labels. Otherwise each wrong one is any other class."""
    rng = np.random.default_rng(SEED)
    labels = [case.diagnosis for case in archive.cases]
    given = rng.permutation(labels).tolist() if share == 1 else list(labels)
    for i in rng.choice(len(labels), round(share % 1 * len(labels)), replace=False):
        given[i] = str(rng.choice(sorted(set(labels) - {labels[i]})))
    wrong = {c.case_id for c, new in zip(archive.cases, given, strict=True) if c.diagnosis != new}
    model = fit(relabelled(archive, given))
    listed = {suspect.case_id for suspect in model.suspects}
    print(
        f"{len(wrong)} wrong labels: {len(listed & wrong)} listed, with {len(listed - wrong)} "
        f"right ones, {model.knowledge.record.excused} excused; {_figures(score(model, test))}"
    )


def screening_first(archive: Cohort, test: Sequence[SummarisedCase], share: float) -> None:
    """That share of the normal training cases has only the screening tube."""
    rng = np.random.default_rng(SEED)
    cases = [
        _screened(case) if case.diagnosis == NC and rng.random() < share else case
        for case in archive.cases
    ]
    model = fit(replace(archive, cases=cases))
    print(f"{share:.0%} of normals screened, all tubes: {_figures(score(model, test))}")
    alone = [_call_of_screen(model, _screened(case)) for case in test]
    passed = [call.truth == NC for call in alone if call.normal and call.trust != "challenging"]
    normals = sum(call.truth == NC for call in alone)
    print(
        f"  Screening tube alone: {_figures(alone)}; {sum(passed)} of {normals} normals "
        f"and {passed.count(False)} lymphomas pass the committee"
    )


def _screened(case: SummarisedCase) -> SummarisedCase:
    return replace(case, summary=CaseSummary({SCREENING_TUBE: case.summary.tubes[SCREENING_TUBE]}))


def _call_of_screen(model: FlowModel, case: SummarisedCase) -> Call:
    quality = model.check(case.summary).model_copy(update={"missing_tubes": ()})
    said = model.diagnose(case.summary, quality, explain=False)
    return Call(case.diagnosis, said.label, said.normal, said.trust, quality.atypical)


def _figures(calls: Sequence[Call]) -> str:
    mcc = matthews_corrcoef([call.truth for call in calls], [call.label for call in calls])
    confident = [call.label == call.truth for call in calls if call.trust == "confident"]
    missed = sum(call.normal and call.truth != NC for call in calls)
    alarms = sum(not call.normal and call.truth == NC for call in calls)
    return (
        f"MCC {mcc:.3f}, {missed} missed, {alarms} false alarms, "
        f"{len(confident)} of {len(calls)} confident, {sum(confident)} of them right"
    )


if __name__ == "__main__":
    main()
