"""The sentences that say why a diagnosis is not trusted more."""

from collections.abc import Sequence

import numpy as np

from hemastream.arrays import Integers
from hemastream.flow.committee.combiner.pooling import Verdict
from hemastream.flow.committee.trust import TrustRule
from hemastream.flow.preparation.panel import Panel
from hemastream_schemas.diagnoses import Population, Quality

OVERRULED = (
    "The experts know no such cells and favoured a normal result. "
    "The diagnosis is only the nearest trained disease."
)


def unknown_population(unknown: Population, against_controls: bool) -> str:
    markers = ", ".join(condition.marker for condition in unknown.conditions)
    percent = np.format_float_positional(
        100 * unknown.share_of_events, precision=2, fractional=False, trim="-"
    )
    known = "the controls" if against_controls else "any training case"
    return (
        f"In tube {unknown.tube}, a population set apart by {markers} "
        f"({percent}% of events) is far fuller than in {known}."
    )


def unlike_class(panel: Panel, misfits: Integers, label: str) -> list[str]:
    """`misfits` are markers, numbered through the tubes."""
    markers = [marker for tube in panel.tubes for marker in tube.markers]
    named = ", ".join(dict.fromkeys(markers[misfit] for misfit in misfits))
    return [f"The abnormal cells are unlike the trained {label} cases in {named}."] if named else []


def flaws(quality: Quality, missing: Sequence[str]) -> list[str]:
    return [f"Tube {name} is missing." for name in missing] + [
        f"Tube {tube.tube} is atypical." for tube in quality.tubes if tube.findings
    ]


def unsure(verdict: Verdict, rule: TrustRule, classes: Sequence[str]) -> str:
    if rule.confident[verdict.winner] is None:
        called = classes[verdict.winner] if verdict.winner else "normal"
        return f"Too few training cases were surely and rightly called {called}."
    if verdict.winner == 0:
        return "An abnormal population is not ruled out."
    ranked = np.argsort(-verdict.probabilities, kind="stable")
    rival = next(label for label in ranked if label != verdict.winner)
    return f"{classes[rival] if rival else 'A normal result'} is not ruled out."
