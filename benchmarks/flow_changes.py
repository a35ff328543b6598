"""The figures in docs/flow-changes.md.

Run as `python -m benchmarks.flow_changes [--model DIR] [--seeds N] [swap] [PANEL ...]`.
"""

from argparse import ArgumentParser
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import matthews_corrcoef

from hemastream.errors import InputError
from hemastream.flow.adapting import adapt
from hemastream.flow.cohort import summarise_cohort
from hemastream.flow.committee.labels import assign_classes
from hemastream.flow.model import FlowModel
from hemastream.flow.preparation.summary import CaseSummary
from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.training import fit, train

TRAINING_CASES, SWAP_CASES, NEW_CASES, TEST_CASES = 512, 600, 32, 150
EVENTS, GAIN_SHIFT = 10_000, 0.15
TRAINING_SEED = 101
PANELS = ("flowxai-cd200", "flowxai-new-instrument", "ten-colour", "lst")


def main() -> None:
    parser = ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["swap", *PANELS])
    parser.add_argument("--model", type=Path, help="A stored model, instead of training one.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=8100)
    options = parser.parse_args()
    old = (
        FlowModel.load(options.model)
        if options.model
        else train(simulate_cohort(TRAINING_CASES, TRAINING_SEED, events=EVENTS))
    )
    for part in options.parts:
        if part == "swap":
            swap(old, options.first_seed)
        else:
            transfer(
                old, part, range(options.first_seed + 1, options.first_seed + options.seeds + 1)
            )


def swap(old: FlowModel, seed: int) -> None:
    for panel in ("flowxai", "flowxai-cd200"):
        cases = simulate_cohort(SWAP_CASES, seed, events=EVENTS, gain_shift=GAIN_SHIFT, panel=panel)
        truth = assign_classes([case.diagnosis for case in cases]).of_cases
        print(panel, *score(old, [old.prepare(case.read()).summary for case in cases], truth))


def transfer(old: FlowModel, panel: str, seeds: Sequence[int]) -> None:
    results: dict[str, list[float]] = {"old": [], "adapted": [], "new": []}
    for seed in seeds:
        cohort = summarise_cohort(simulate_cohort(NEW_CASES, seed, events=EVENTS, panel=panel))
        cases = simulate_cohort(TEST_CASES, seed + 1000, events=EVENTS, panel=panel)
        truth = assign_classes([case.diagnosis for case in cases]).of_cases
        tubes = [case.read() for case in cases]
        models = {"old": old, "adapted": adapt(old, cohort).model, "new": fit(cohort)}
        for name, model in models.items():
            try:
                summaries = [model.prepare(each).summary for each in tubes]
            except InputError:
                continue
            mcc, calls = score(model, summaries, truth)
            results[name].append(mcc)
            print(f"  {panel}, seed {seed}, {name}: {mcc} {calls}")
    print(panel, {name: round(float(np.mean(each)), 2) for name, each in results.items() if each})


def score(
    model: FlowModel, cases: Sequence[CaseSummary], truth: Sequence[str]
) -> tuple[float, dict[str, int]]:
    """The MCC, and the calls by trust and outcome. A `missed` lymphoma was called normal."""
    calls = [model.diagnose(case, model.check(case), explain=False) for case in cases]
    outcomes = Counter(
        f"{call.trust} {'right' if call.label == label else 'missed' if call.normal else 'wrong'}"
        for call, label in zip(calls, truth, strict=True)
    )
    mcc = matthews_corrcoef(truth, [call.label for call in calls])
    return round(float(mcc), 3), dict(sorted(outcomes.items()))


if __name__ == "__main__":
    main()
