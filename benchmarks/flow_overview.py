"""What the overview finds without a model, and what it sends to review with one.

Run as `python -m benchmarks.flow_overview [PART...] [--held-back]`.
"""

import argparse
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from hemastream.flow.cohort import summarise_cohort
from hemastream.flow.committee.labels import assign_classes
from hemastream.flow.manifest import LabelledCase, read_manifest
from hemastream.flow.model import FlowModel
from hemastream.flow.overview import screen_case
from hemastream.flow.report import describe_case
from hemastream.flow.report.review_rules import needs_review
from hemastream.flow.scoring import assess_case
from hemastream.flow.simulation import FAMILIES, MIX, SimulatedCase, simulate_cohort
from hemastream.flow.simulation.held_back import HELD_BACK
from hemastream.flow.training import fit, train
from hemastream_schemas.overview import Overview

PARTS = ("simulated", "added", "public", "review", "untrained")
DEVELOPMENT_PANELS = ("flowxai", "ten-colour", "lst", "lst-display")
REVIEW_PANELS = ("flowxai", "ten-colour")
FIRST_SEED = 14_000
EVENTS = 20_000
CONTROLS, LYMPHOMAS, OF_EACH_ADDITION = 100, 100, 20
TRAINING_CASES, REVIEWED_CASES, OF_EACH_UNTRAINED = 512, 100, 50

HEALTHY = {"normal": 1.0}
ILL = {diagnosis: share for diagnosis, share in MIX.items() if diagnosis != "normal"}
CLASSES = dict(zip(MIX, assign_classes(list(MIX)).of_cases, strict=True))
COHORTS = Path(os.environ.get("HEMASTREAM_TEST_DATA", "../shared/data")) / "cohorts"

# optimalflow's event labels. Its samples do not all spell them alike.
NO_LEUCOCYTE = "debris|doublet|red cells|^events$|^nucleated cells$"
LABELS_OF_LINEAGE = {
    "granulocytes": "neutrophils|eosinophils|basophils",
    "monocytes": "monocyt",
    "T": r"^CD[48]\+|^TCRgd|^T cells",
    "B": "^abnormal|^mature|^B cells",
    "NK": "^CD56|^NK",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(PARTS)}; all by default.")
    parser.add_argument("--panel", action="append", help="Only this simulated panel.")
    parser.add_argument("--held-back", action="store_true", help="Only the held-back panels.")
    parser.add_argument("--training-cases", type=int, default=TRAINING_CASES, help="For review.")
    options = parser.parse_args()
    parts = options.parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"Unknown parts: {', '.join(unknown)}")
    chosen = tuple(HELD_BACK) if options.held_back else options.panel
    for panel in chosen or DEVELOPMENT_PANELS:
        if "simulated" in parts:
            lymphomas_and_controls(panel)
        if "added" in parts:
            additions(panel)
    if "public" in parts:
        public()
    if "review" in parts:
        for panel in chosen or REVIEW_PANELS:
            review(panel, options.training_cases)
    if "untrained" in parts:
        for panel in chosen or DEVELOPMENT_PANELS[:1]:
            untrained(panel, options.training_cases)


def lymphomas_and_controls(panel: str) -> None:
    controls = screened(cohort(CONTROLS, 0, panel, mix=HEALTHY))
    lymphomas = screened(cohort(LYMPHOMAS, 1, panel, mix=ILL))
    found = [(case, seen) for case, seen in lymphomas if seen.findings]
    print(f"\n{panel}, simulated, no model")
    show("Lymphomas with a finding (85%)", (bool(seen.findings) for _, seen in lymphomas))
    show("Controls with a finding (3% at most)", (bool(seen.findings) for _, seen in controls))
    show("Found and named rightly (80%)", (s.likeliest == CLASSES[c.diagnosis] for c, s in found))
    errors = [(seen.lineages, case.truth().lineages) for case, seen in controls + lymphomas]
    show_lineage_errors(errors)


def additions(panel: str) -> None:
    """Every kind counts, even one whose abnormal antigen the panel does not stain."""
    print(f"\n{panel}, simulated healthy cases with something added, no model")
    sought = {"blasts": "excess_blasts", "t_clone": "aberrant_t"}
    for family, names in {**FAMILIES, "dead_cells": ("dead_cells",)}.items():
        outcomes = defaultdict(list)
        for name in names:
            cases = cohort(OF_EACH_ADDITION, 2, panel, mix=HEALTHY, add=[name])
            for _, seen in screened(cases):
                kinds = {finding.kind for finding in seen.findings}
                outcomes[name].append(sought[family] in kinds if family in sought else bool(kinds))
        show_by_kind(f"{family} {'found' if family in sought else 'with a finding'}", outcomes)


def public() -> None:
    optimalflow(COHORTS / "optimalflow")
    for name in ("ucsd-cll", "rpccc-aml"):
        print(f"\n{name}, measured (wanted: the leukaemias found, the donors clear)")
        for case in read_manifest(COHORTS / name / "labels.csv"):
            print(f"  {case.case_id}, {case.diagnosis}: {summary(overview_of(case))}")


def optimalflow(folder: Path) -> None:
    cases = screened(read_manifest(folder / "labels.csv"))
    print("\noptimalflow, simulated by its author, no model")
    for name, normal in (("Lymphomas with a finding (5)", False), ("Normals with one (2)", True)):
        show(name, (bool(s.findings) for c, s in cases if (c.diagnosis == "normal") == normal))
    for case, seen in cases:
        if seen.findings or case.diagnosis != "normal":
            print(f"  {case.case_id}, {case.diagnosis}: {summary(seen)}")
    labels = folder / "event_labels"
    show_lineage_errors(
        [(seen.lineages, labelled_lineages(labels / f"{c.case_id}.csv.gz")) for c, seen in cases]
    )


def labelled_lineages(path: Path) -> dict[str, float]:
    labels = pd.read_csv(path)["population"].value_counts()
    labels = labels[~labels.index.str.contains(NO_LEUCOCYTE, flags=re.IGNORECASE)]
    shares = {
        lineage: labels[labels.index.str.contains(names, flags=re.IGNORECASE)].sum() / labels.sum()
        for lineage, names in LABELS_OF_LINEAGE.items()
    }
    return shares | {"lymphocytes": shares["T"] + shares["B"] + shares["NK"]}


def review(panel: str, training_cases: int) -> None:
    model = train(cohort(training_cases, 3, panel))
    print(f"\n{panel}, simulated, needing review with a model of {training_cases} other cases")
    clean = cohort(2 * REVIEWED_CASES, 4, panel)
    outcomes = defaultdict(list)
    for case in clean:
        kind = "healthy" if case.diagnosis == "normal" else "lymphoma"
        outcomes[kind].append(is_reviewed(model, case))
    show_by_kind("Clean cases (10% at most)", outcomes)
    for family in ("blasts", "t_clone"):
        outcomes = defaultdict(list)
        for case in cohort(REVIEWED_CASES, 5, panel, mix=HEALTHY, add=[family]):
            (name,) = case.truth().added
            outcomes[name].append(is_reviewed(model, case))
        show_by_kind(f"Healthy with {family} (95%)", outcomes)
    if len(clean[0].tube_names) > 1:
        strays = cohort(REVIEWED_CASES, 6, panel, add=["stray_tube"])
        show("With a stray tube (95%)", (is_reviewed(model, case) for case in strays))


def untrained(panel: str, training_cases: int) -> None:
    """Every call is wrong, since the model has no class for the disease."""
    training = summarise_cohort(cohort(training_cases, 7, panel))
    print(f"\n{panel}, simulated, with one lymphoma left out of {training_cases} training cases")
    for unknown in sorted({CLASSES[diagnosis] for diagnosis in ILL}):
        known = [i for i, case in enumerate(training.cases) if CLASSES[case.diagnosis] != unknown]
        model = fit(training.subset(known))
        mix = {
            diagnosis: share for diagnosis, share in ILL.items() if CLASSES[diagnosis] == unknown
        }
        cases = cohort(OF_EACH_UNTRAINED, 8, panel, mix=mix)
        calls = (assess_case([model], case).case.diagnosis for case in cases)
        tally = Counter(f"{c.trust} {'normal' if c.normal else 'other lymphoma'}" for c in calls)
        print(f"  {unknown}: {dict(sorted(tally.items()))}", flush=True)


def is_reviewed(model: FlowModel, case: LabelledCase) -> bool:
    scored = assess_case([model], case)
    return needs_review(describe_case(scored.case, scored.model, scored.prepared))


def cohort(cases: int, number: int, panel: str, **options) -> list[SimulatedCase]:
    return simulate_cohort(cases, FIRST_SEED + number, events=EVENTS, panel=panel, **options)


def screened(cases):
    return [(case, overview_of(case)) for case in cases]


def overview_of(case: LabelledCase) -> Overview:
    return screen_case(dict(zip(case.tube_names, case.read(), strict=True))).overview


def summary(overview: Overview) -> str:
    findings = ", ".join(f"{finding.kind} {finding.share:.1%}" for finding in overview.findings)
    return (findings or "no finding") + (f"; {overview.likeliest}" if overview.likeliest else "")


def show(what: str, outcomes: Iterable[bool]) -> None:
    counted = list(outcomes)
    print(f"  {what}: {sum(counted)} of {len(counted)}, {sum(counted) / max(len(counted), 1):.0%}")


def show_by_kind(what: str, outcomes: dict[str, list[bool]]) -> None:
    show(what, (outcome for own in outcomes.values() for outcome in own))
    if len(outcomes) > 1:
        print("   ", ", ".join(f"{k} {sum(v)}/{len(v)}" for k, v in sorted(outcomes.items())))


def show_lineage_errors(pairs) -> None:
    lineages = ("lymphocytes", *LABELS_OF_LINEAGE)
    worst = [
        max((abs(seen[name] - true[name]) for name in lineages if name in seen), default=1)
        for seen, true in pairs
    ]
    show("Cases with every lineage within 2 points", (error <= 0.02 for error in worst))
    print("  Lineages' errors in points: median, largest, and cases within 2")
    for lineage in lineages:
        errors = [
            100 * abs(seen[lineage] - true[lineage]) for seen, true in pairs if lineage in seen
        ]
        if errors:
            within = f"{sum(error <= 2 for error in errors)} of {len(pairs)}"
            print(f"    {lineage}: {np.median(errors):.1f}, {max(errors):.1f}, {within}")


if __name__ == "__main__":
    main()
