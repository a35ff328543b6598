"""A table of rules, arranged to be tested on many patients at once."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemastream.arrays import Floats
from hemastream.labs.rules.context import CONTEXT_RULES
from hemastream.labs.rules.next_steps import NEXT_STEPS
from hemastream.labs.rules.rule import MEASURES, OF_THE_MODEL, Reliability, Rule
from hemastream.labs.rules.table import RULES
from hemastream_schemas.base import content_id
from hemastream_schemas.scores import URGENCY

Urgencies = NDArray[np.uint8]
"""Patients × rules: the `URGENCY` of what each rule asks for, and 0 where it does not apply."""

_LOGIC_VERSION = 1
"""Raise it when the same table would decide otherwise, so that stored results are scored anew."""

_ANY = np.finfo(float).tiny
_REMEMBERED_OUTCOMES = 4096


class RuleOutcome(NamedTuple):
    """What the rules that apply to one patient have to say."""

    names: tuple[str, ...]
    """The most urgent first."""
    reasons: tuple[str, ...]
    next_step: str
    """Blank if it is the action's usual one."""
    in_curve: bool


class Rulebook:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = tuple(rules)
        self.hash = content_id(_LOGIC_VERSION, self.rules, repr(CONTEXT_RULES))
        ranges = [_ranges(rule) for rule in rules]
        names, lows, highs, missing = zip(*(each for rule in ranges for each in rule), strict=True)
        self._columns = np.array([MEASURES.index(name) for name in names])
        self._lows, self._highs, self._missing = map(np.array, (lows, highs, missing))
        owners = np.repeat(np.arange(len(rules)), [len(each) for each in ranges])
        self._conditions_of = np.eye(len(rules), dtype=np.float32)[owners]
        self._urgency = np.array(
            [[URGENCY[rule.action_on(each)] for rule in rules] for each in Reliability], np.uint8
        )
        self.leukaemic = np.array([rule.leukaemic for rule in rules])
        self.plain = np.array([rule.tested.isdisjoint(OF_THE_MODEL) for rule in rules])
        self._cached_outcome: Callable[[bytes], RuleOutcome] = lru_cache(_REMEMBERED_OUTCOMES)(
            self._outcome
        )

    def urgencies(self, measures: Floats, reliabilities: NDArray[np.intp]) -> Urgencies:
        """`measures` has the columns `MEASURES`. Each patient has one `Reliability`."""
        tested = measures.take(self._columns, axis=1)
        # A condition on a missing value asks that it be outside a range that holds every number.
        failed = ((tested >= self._lows) & (tested <= self._highs)) == self._missing
        applies = failed.astype(np.float32) @ self._conditions_of == 0
        urgencies: Urgencies = self._urgency.take(reliabilities, axis=0) * applies
        return urgencies

    def outcomes(self, urgencies: Urgencies) -> list[RuleOutcome]:
        rows = urgencies.view(f"V{len(self.rules)}").ravel().tolist()
        return list(map(self._cached_outcome, rows))

    def _outcome(self, urgencies: bytes) -> RuleOutcome:
        highest = max(urgencies)
        ranked = sorted(zip(urgencies, self.rules, strict=True), key=lambda pair: -pair[0])
        applying = [rule for urgency, rule in ranked if urgency]
        leading = applying[: urgencies.count(highest)]
        asking = [rule for rule in applying if rule.next_step]
        return RuleOutcome(
            names=tuple(rule.name for rule in applying),
            reasons=tuple(dict.fromkeys(rule.reason for rule in (*leading, *asking))),
            next_step=_next_step(highest, leading, asking),
            in_curve=all(rule.in_curve for rule in leading),
        )


def _ranges(rule: Rule) -> list[tuple[str, float, float, bool]]:
    """Each condition as a measure, its lowest and highest value, and whether it must be missing."""
    return [
        *((name, limit, np.inf, False) for name, limit in rule.at_least.items()),
        *((name, -np.inf, limit, False) for name, limit in rule.at_most.items()),
        *((name, _ANY, np.inf, False) for name in rule.findings),
        *((name, -np.inf, np.inf, True) for name in rule.missing),
    ]


def _next_step(urgency: int, leading: list[Rule], asking: list[Rule]) -> str:
    """A rule's own step can stand in for a smear, but only adds to anything more urgent."""
    if not asking:
        return ""
    (action,) = (action for action, each in URGENCY.items() if each == urgency)
    steps = list(dict.fromkeys(rule.next_step for rule in asking))
    if action != "review_smear":
        steps.insert(0, NEXT_STEPS[action])
    elif not all(rule.next_step for rule in leading):
        steps.append(NEXT_STEPS[action])
    return " ".join(steps)


STANDARD = Rulebook(RULES)
