"""The model card: what a model was trained on, what it learned and how it did."""

from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from hemastream.arrays import Floats, Integers
from hemastream.flow.committee.combiner.pooling import call
from hemastream.flow.committee.committee import Committee
from hemastream.flow.committee.trust import TrustRule
from hemastream.flow.preparation.panel import Panel
from hemastream.presentation.text import markdown_table
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Trust


class TrainingRecord(Record):
    simulated: bool
    given: tuple[int, ...]
    """Usable cases of each class."""
    unusable: int
    atypical: int
    confusion: tuple[tuple[int, ...], ...]
    """Out of fold, by true class and called class."""
    by_trust: dict[Trust, tuple[int, int]]
    """Out of fold: the calls made, and those that were right."""
    suspect: int = 0
    excused: int = 0
    screened: int = 0
    """Cases with only the screening tube."""

    @classmethod
    def of(
        cls,
        *,
        given: Integers,
        unusable: int,
        atypical: int,
        classes: Integers,
        probabilities: Floats,
        trust: TrustRule,
        simulated: bool,
        suspect: int = 0,
        excused: int = 0,
        screened: int = 0,
    ) -> "TrainingRecord":
        calls = call(probabilities)
        confusion = np.zeros((len(given), len(given)), int)
        np.add.at(confusion, (classes, calls), 1)
        degrees = np.array([trust.degree(row) for row in probabilities])
        return cls(
            simulated=simulated,
            given=given.tolist(),
            unusable=unusable,
            atypical=atypical,
            suspect=suspect,
            excused=excused,
            screened=screened,
            confusion=confusion.tolist(),
            by_trust={
                degree: (
                    int((degrees == degree).sum()),
                    int((calls == classes)[degrees == degree].sum()),
                )
                for degree in get_args(Trust)
            },
        )


def write_card(model_hash: str, panel: Panel, committee: Committee, record: TrainingRecord) -> str:
    classes = committee.experts.classes
    origin = (
        "**Trained on simulated cases. It must not be used for patients.**"
        if record.simulated
        else "Trained on one laboratory's cases, for that laboratory's panel and instruments."
    )
    sections = [
        f"# Flow model {model_hash}",
        origin,
        "## Training cases",
        _cases(classes, committee.trust, record),
        f"Left out: {record.unusable} unreadable or incomplete, and {record.atypical} atypical.",
        *_remarks(panel, committee, record),
        "## Panel",
        _panel(panel, committee),
        "Values are taken as stored."
        if panel.scale == "stored"
        else "Values are compensated by each file's matrix, and linear stains mapped by arcsinh.",
        "## Experts",
        _experts(committee),
        "## Results out of fold",
        "The experts had not seen these cases, but their weights and the limits of trust were set "
        "on them, so the figures flatter a little. `hemastream flow evaluate` validates in full.",
        markdown_table(
            ["True class", *classes],
            ([c, *row] for c, row in zip(classes, record.confusion, strict=True)),
        ),
        markdown_table(
            ["Trust", "Cases", "Right"], ([k, *counts] for k, counts in record.by_trust.items())
        ),
        "## Limits",
        "It knows only the classes above. A disease that resembles one of them is given its name. "
        "After a change of antibodies, dyes or instrument, run `hemastream flow adapt`.",
    ]
    return "\n\n".join(sections) + "\n"


def _remarks(panel: Panel, committee: Committee, record: TrainingRecord) -> Iterator[str]:
    if record.suspect:
        yield (
            f"Suspect labels: {record.suspect}, which training listed for the laboratory to check. "
            "Of these, left out of learning, the limits of trust and the results below: "
            f"{record.excused}. If those labels are right, the model is trusted too much."
        )
    if record.screened:
        yield f"{record.screened} cases had only the screening tube."
    for tube in panel.tube_names:
        if tube not in committee.experts.detecting_tubes:
            yield f"Tube {tube} had too few controls: it helps to name a disease, not to find one."


def _cases(classes: Sequence[str], trust: TrustRule, record: TrainingRecord) -> str:
    def threshold(probability: float | None) -> str:
        return "never" if probability is None else f"from {probability:.3f}"

    rows = zip(
        classes, record.given, record.confusion, trust.probable, trust.confident, strict=True
    )
    return markdown_table(
        ["Class", "Cases", "Learned from", "Probable", "Confident"],
        (
            [name, given, sum(calls), threshold(p), threshold(c)]
            for name, given, calls, p, c in rows
        ),
    )


def _panel(panel: Panel, committee: Committee) -> str:
    rows = []
    for tube in panel.tubes:
        gate = committee.experts.population_sets[tube.name][0].gate.conditions(tube.markers)
        rule = ", ".join(f"{each.marker} {each.low}-{each.high}" for each in gate)
        rows.append([tube.name, ", ".join(tube.markers), rule or "none"])
    return markdown_table(["Tube", "Markers", "Parent gate (levels 0-255)"], rows)


def _experts(committee: Committee) -> str:
    rows = []
    for experts, pool in (
        (committee.experts.detection, committee.combiner.detection),
        (committee.experts.subtype, committee.combiner.subtype),
    ):
        for expert, weight in zip(experts, pool.weights, strict=True):
            question = expert.question
            populations = "" if question.source == "phenotype" else len(expert.columns)
            rows.append([question.level, expert.tube, question.name, populations, f"{weight:.2f}"])
    return markdown_table(["Level", "Tube", "Expert", "Populations", "Weight"], rows)
