"""Removes each of the committee's additions to the paper in turn, for docs/flow-methods.md.

Run as `python -m benchmarks.flow_ablation`. Each model is trained once. Where a part of the
combiner is removed, the rest of it and the limits of trust are fitted again, out of fold.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.flow_accuracy import summarise, with_classes
from hemastream.flow.cohort import Cohort, SummarisedCase, summarise_cohort
from hemastream.flow.committee.combiner.pooling import Pool
from hemastream.flow.committee.committee import Committee
from hemastream.flow.committee.experts.expert_set import ExpertSet
from hemastream.flow.committee.novelty.checks import Novelty
from hemastream.flow.committee.novelty.phenotypes import ClassPhenotypes
from hemastream.flow.committee.trust import TrustRule
from hemastream.flow.manifest import read_manifest
from hemastream.flow.model import FlowModel
from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.training import fit

CASES, EVENTS, SEED, GAIN_SHIFT = 300, 5000, 12_100, 0.15
CHECKS = {
    "Unlike the controls": (Novelty, "unlike_controls"),
    "Lopsided split": (Novelty, "lopsided_split"),
    "Unlike any case": (Novelty, "unlike_any_case"),
    "Unlike its class": (ClassPhenotypes, "unlike_class"),
    "Override": (Novelty, "clear_clone"),
}
COUNTS = ("wrong", "missed", "unflagged", "challenging")
Tally = dict[str, Counter[str]]


def main() -> None:
    columns: dict[str, Tally] = defaultdict(lambda: defaultdict(Counter))
    training = with_classes(summarise_cohort(simulate_cohort(CASES, SEED, events=EVENTS)))
    model, variants = train(training)
    test = summarise(model, simulate_cohort(CASES, SEED + 1, events=EVENTS, gain_shift=GAIN_SHIFT))
    score(model, variants, test, columns["All trained"])
    for unknown in model.classes[1:]:
        known = training.subset(i for i, c in enumerate(training.cases) if c.diagnosis != unknown)
        score(*train(known), [c for c in test if c.diagnosis == unknown], columns["One left out"])
    two = model.classes[:2]
    known = training.subset(i for i, c in enumerate(training.cases) if c.diagnosis in two)
    score(*train(known), [c for c in test if c.diagnosis not in two], columns["Five left out"])

    folder = Path(os.environ.get("HEMASTREAM_TEST_DATA", "../shared/data")) / "cohorts"
    for name in ("flowcap-aml", "optimalflow"):
        files = read_manifest(folder / name / "labels.csv")
        scale = "stored" if name == "optimalflow" else "auto"
        cohort = with_classes(summarise_cohort(files, scale=scale))
        for position, case in enumerate(cohort.cases):
            others = cohort.subset(i for i in range(len(files)) if i != position)
            score(*train(others), [case], columns[name])

    print("Each cell:", " / ".join(COUNTS))
    print("| Removed |", *(f"{name} ({t['Nothing']['cases']}) |" for name, t in columns.items()))
    for removed in columns["All trained"]:
        cells = (" / ".join(str(t[removed][count]) for count in COUNTS) for t in columns.values())
        print(f"| {removed} |", " | ".join(cells), "|")


def train(cohort: Cohort) -> tuple[FlowModel, dict[str, Committee]]:
    """The model, and its committee without each part of the combiner."""
    with patch.object(Pool, "learn", wraps=Pool.learn) as learn:
        model = fit(cohort)
    both, classes, prior = learn.call_args.args  # The second pool is the last to be learned.
    committee = model.knowledge.committee

    def pools() -> Iterator[tuple[str, Pool]]:
        for removed, kept in (("Pool", 1), ("Forest", 0)):
            alone = Pool.learn(both[:, [kept]], classes, prior)
            yield removed, Pool(weights=np.eye(2)[kept] * alone.weights, biases=alone.biases)
        yield "Second pool", Pool(weights=np.full(2, 0.5), biases=prior)

    variants = {"Nothing": committee}
    for removed, final in pools():
        combiner = committee.combiner.model_copy(update={"final": final})
        trust = TrustRule.learn(final.probabilities(both), classes)
        variants[removed] = committee.model_copy(update={"combiner": combiner, "trust": trust})
    return model, variants | dict.fromkeys(CHECKS, committee)


def score(
    model: FlowModel, variants: dict[str, Committee], cases: Sequence[SummarisedCase], tally: Tally
) -> None:
    for case in cases:
        quality = model.check(case.summary)
        features = variants["Nothing"].experts.measure(case.summary)  # The same for all variants.
        for removed, committee in variants.items():
            with (
                patch.object(ExpertSet, "measure", lambda *_, same=features: same),
                patch.object(*CHECKS[removed], lambda *_: None)
                if removed in CHECKS
                else nullcontext(),
            ):
                said = committee.diagnose(model.panel, case.summary, quality, "", explained=False)
            wrong, challenging = said.label != case.diagnosis, said.trust == "challenging"
            tally[removed].update(
                cases=1,
                wrong=int(wrong),
                missed=int(wrong and said.normal),
                unflagged=int(wrong and not challenging),
                challenging=int(challenging),
            )


if __name__ == "__main__":
    main()
