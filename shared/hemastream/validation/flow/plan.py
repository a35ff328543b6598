"""Which models are trained on which cases, and tested on which."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Integers
from hemastream.errors import InputError
from hemastream.flow.training import FEWEST_ABNORMAL, FEWEST_CONTROLS

COMMITTEE = "committee"
WITHOUT_MINING = "without tile mining"
CITRUS = "CITRUS"
FOREST = "clusters and forest"
FEWER_CASES = "fewer cases"

_SMALLEST_TRAINING_SET = 6
_CURVE_POINTS = 4


@dataclass(frozen=True)
class Plan:
    rounds: int = 100
    test_share: float = 0.2
    comparison_rounds: int = 25
    """The first rounds, on whose splits the other methods are run too."""
    curve_rounds: int = 10
    """The first rounds, whose training sets are also halved for the learning curve."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.rounds < 1 or not 0 < self.test_share <= 0.5:
            raise InputError("Give at least one round, and a test share above 0 and up to 0.5.")


@dataclass(frozen=True)
class Trial:
    method: str
    round: int
    train: Integers
    test: Integers


def trials(classes: Integers, plan: Plan) -> Iterator[Trial]:
    """`classes` is 0 for the controls. A round's split depends only on the seed and its number."""
    controls, abnormal = np.bincount(classes > 0, minlength=2)
    if controls <= FEWEST_CONTROLS or abnormal <= FEWEST_ABNORMAL:
        raise InputError(
            f"An evaluation needs at least {FEWEST_CONTROLS + 1} normal and {FEWEST_ABNORMAL + 1} "
            f"abnormal cases that can be used, but has {controls} and {abnormal}."
        )
    for number in range(plan.rounds):
        rng = np.random.default_rng([plan.seed, number])
        train, test = _split(np.arange(len(classes)), classes, plan.test_share, rng)
        yield Trial(COMMITTEE, number, train, test)
        if number < plan.comparison_rounds:
            for method in (WITHOUT_MINING, CITRUS, FOREST):
                yield Trial(method, number, train, test)
        if number < plan.curve_rounds:
            for _ in range(_CURVE_POINTS):
                if len(train) >= 2 * _SMALLEST_TRAINING_SET:
                    train, _ = _split(train, classes, 0.5, rng)
                    yield Trial(FEWER_CASES, number, train, test)


def _split(
    cases: Integers, classes: Integers, share: float, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """The cases kept and the cases drawn, with enough kept to train on."""
    normal, drawn = classes[cases] == 0, []
    for side, fewest in ((cases[normal], FEWEST_CONTROLS), (cases[~normal], FEWEST_ABNORMAL)):
        count = min(max(1, round(share * len(side))), len(side) - fewest)
        drawn.append(side[draw_balanced(classes[side], count, rng)])
    return np.setdiff1d(cases, np.concatenate(drawn)), np.sort(np.concatenate(drawn))


def draw_balanced(classes: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Positions that give each class its share to within one, and every case the same chance."""
    order = np.lexsort((rng.random(len(classes)), rng.permutation(classes.max() + 1)[classes]))
    steps = (np.arange(count) + rng.random()) * len(classes) / max(count, 1)
    return np.asarray(order[steps.astype(int)])
