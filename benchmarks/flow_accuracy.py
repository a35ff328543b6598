"""The figures in docs/flow-methods.md.

Run as `python -m benchmarks.flow_accuracy [simulated] [public]`.
"""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from sklearn.metrics import matthews_corrcoef

from hemastream.flow.cohort import Cohort, SummarisedCase, summarise_cohort
from hemastream.flow.committee.labels import assign_classes
from hemastream.flow.manifest import LabelledCase, read_manifest
from hemastream.flow.model import FlowModel
from hemastream.flow.preparation.panel import ScaleMode
from hemastream.flow.simulation import SPOILS, simulate_cohort
from hemastream.flow.training import fit
from hemastream.validation.flow.baselines import Citrus, ClusterForest
from hemastream_schemas.diagnoses import Trust

TRAINING_CASES, TEST_CASES, SPOILED_CASES = 512, 1000, 60
FIRST_SEED = 7100
GAIN_SHIFT = 0.15
BASELINES = {"100 clusters and a random forest": ClusterForest, "CITRUS": Citrus}


@dataclass(frozen=True)
class Call:
    truth: str
    label: str
    normal: bool
    trust: Trust
    atypical: bool


def main() -> None:
    parts = sys.argv[1:] or ["simulated", "public"]
    if "simulated" in parts:
        simulated()
    if "public" in parts:
        cohorts = Path(os.environ.get("HEMASTREAM_TEST_DATA", "../shared/data")) / "cohorts"
        leave_one_out(cohorts / "flowcap-aml", "auto")
        leave_one_out(cohorts / "optimalflow", "stored")


def simulated() -> None:
    training = with_classes(summarise_cohort(simulate_cohort(TRAINING_CASES, FIRST_SEED)))
    model = fit(training)
    test = summarise(model, simulate_cohort(TEST_CASES, FIRST_SEED + 1, gain_shift=GAIN_SHIFT))
    calls = score(model, test)
    print(f"Simulated: {TRAINING_CASES} cases for training, {TEST_CASES} others for testing")
    report(calls, {name: baseline_calls(name, training, test) for name in BASELINES})

    for name, normal in (("controls", True), ("lymphomas", False)):
        clean = [call for call in calls if (call.truth == model.classes[0]) == normal]
        print(f"Atypical, clean {name}: {sum(call.atypical for call in clean)} of {len(clean)}")
    for seed, spoil in enumerate(SPOILS, start=FIRST_SEED + 2):
        spoiled = simulate_cohort(SPOILED_CASES, seed, gain_shift=GAIN_SHIFT, spoil=spoil)
        flagged = sum(call.atypical for call in score(model, summarise(model, spoiled)))
        print(f"Atypical, {spoil}: {flagged} of {SPOILED_CASES}")

    shuffled = np.random.default_rng(0).permutation([case.diagnosis for case in training.cases])
    guesses = score(fit(relabelled(training, shuffled.tolist())), test)
    wrong = sum(call.trust == "confident" and call.label != call.truth for call in guesses)
    print(f"Shuffled labels: {wrong} of {len(guesses)} confidently wrong")

    for unknown in model.classes[1:]:
        known = [i for i, case in enumerate(training.cases) if case.diagnosis != unknown]
        calls = score(fit(training.subset(known)), [c for c in test if c.diagnosis == unknown])
        tally = Counter(f"{c.trust} {'normal' if c.normal else 'other lymphoma'}" for c in calls)
        print(f"{unknown} left out of training, {len(calls)} cases: {dict(sorted(tally.items()))}")


def leave_one_out(folder: Path, scale: ScaleMode) -> None:
    files = read_manifest(folder / "labels.csv")
    cohort = with_classes(summarise_cohort(files, scale=scale))
    calls: list[Call] = []
    baselines: dict[str, list[str]] = {name: [] for name in BASELINES}
    print(f"\n{folder.name}: each of {len(files)} cases left out in turn")
    for position, (case, file) in enumerate(zip(cohort.cases, files, strict=True)):
        others = cohort.subset(i for i in range(len(files)) if i != position)
        model = fit(others)
        calls += score(model, [case])
        for name, labels in baselines.items():
            labels += baseline_calls(name, others, [case])
        event_labels = folder / "event_labels" / f"{case.case_id}.csv.gz"
        if event_labels.exists() and case.diagnosis != model.classes[0]:
            print(f"{case.diagnosis} called {calls[-1].label}:", overlap(model, file, event_labels))
    report(calls, baselines)


def overlap(model: FlowModel, case: LabelledCase, event_labels: Path) -> str:
    abnormal = pd.read_csv(event_labels).iloc[:, -1].str.startswith("Abnormal").to_numpy()
    prepared = model.prepare(case.read())
    top = prepared.mask(model.diagnose(prepared, model.check(prepared)).populations[0])
    both = (top & abnormal).sum()
    return (
        f"{both / max(top.sum(), 1):.0%} of the top population is labelled abnormal, and it holds "
        f"{both / abnormal.sum():.0%} of the abnormal events ({abnormal.mean():.0%} of all)"
    )


def report(calls: Sequence[Call], baselines: dict[str, list[str]]) -> None:
    truth = np.array([call.truth for call in calls])
    normal = next(call.label for call in calls if call.normal)
    for name, labels in {"Committee": [call.label for call in calls], **baselines}.items():
        called = np.array(labels)
        print(
            f"{name}: MCC {matthews_corrcoef(truth, called):.3f}, {(called == truth).sum()} right, "
            f"{((truth != normal) & (called == normal)).sum()} missed, "
            f"{((truth == normal) & (called != normal)).sum()} false alarms"
        )
    for trust in get_args(Trust):
        own = [call for call in calls if call.trust == trust]
        right = sum(call.label == call.truth for call in own)
        missed = sum(call.normal and call.truth != normal for call in own)
        print(f"{trust}: {len(own)} cases, {right} right, {missed} missed")
    print(f"Atypical: {sum(call.atypical for call in calls)}")


def with_classes(cohort: Cohort) -> Cohort:
    return relabelled(cohort, assign_classes([case.diagnosis for case in cohort.cases]).of_cases)


def relabelled(cohort: Cohort, labels: Sequence[str]) -> Cohort:
    pairs = zip(cohort.cases, labels, strict=True)
    return replace(cohort, cases=[replace(case, diagnosis=label) for case, label in pairs])


def summarise(model: FlowModel, cases: Sequence[LabelledCase]) -> list[SummarisedCase]:
    labels = assign_classes([case.diagnosis for case in cases]).of_cases
    return [
        SummarisedCase(case.case_id, label, model.prepare(case.read()).summary)
        for case, label in zip(cases, labels, strict=True)
    ]


def score(model: FlowModel, cases: Sequence[SummarisedCase]) -> list[Call]:
    calls = []
    for case in cases:
        quality = model.check(case.summary)
        said = model.diagnose(case.summary, quality, explain=False)
        calls.append(Call(case.diagnosis, said.label, said.normal, said.trust, quality.atypical))
    return calls


def baseline_calls(name: str, training: Cohort, test: Sequence[SummarisedCase]) -> list[str]:
    summaries = [case.summary for case in training.cases]
    baseline = BASELINES[name].fit(summaries, [case.diagnosis for case in training.cases])
    return baseline.predict([case.summary for case in test])


if __name__ == "__main__":
    main()
