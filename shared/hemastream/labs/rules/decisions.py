"""Each patient's action, by the most urgent rule that applies, and what is said of the subtype."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemastream.arrays import Floats, Mask
from hemastream.labs.classifiers.screen import Signals, Thresholds
from hemastream.labs.classifiers.subtypes import ADULT_COLUMNS, APL, SUBTYPES
from hemastream.labs.rules import limits
from hemastream.labs.rules.rule import Reliability
from hemastream.labs.rules.rulebook import STANDARD, Rulebook, Urgencies
from hemastream.labs.values import INDEX, immature_percent
from hemastream_schemas.scores import URGENCY

Labels = NDArray[np.str_]

_ESSENTIAL = np.array([INDEX[name] for name in limits.ESSENTIAL])
_FIBRINOGEN, _QUICK = INDEX["Fibrinogen_g_L"], INDEX["PT_percent"]

_ALERT = URGENCY["apl_alert"]
_ACTIONS = np.array(sorted(URGENCY, key=URGENCY.__getitem__))
_STATUSES = np.array(["unlikely", "not_excluded", "suspected"])
_SUBTYPES_OR_BLANK = np.array([*SUBTYPES, ""])


class Decisions(NamedTuple):
    apl: Labels
    action: Labels
    subtype: Labels
    """Blank where it is withheld."""
    withheld: Labels
    """Why: a key of `withheld_if` in `decide`, or blank if a subtype is named."""
    alert_score: Floats
    """The screen's, but 1 where a plain rule alerts, and otherwise 0 for a rejected specimen."""
    urgencies: Urgencies


def decide(
    rulebook: Rulebook,
    values: Floats,
    probabilities: Floats,
    outlier: Mask,
    signals: Signals,
    thresholds: Thresholds,
) -> Decisions:
    """The gate has no say in the action: the sickest patients are the most extreme."""
    reliabilities, immature = _reliabilities(values), immature_percent(values)
    ratios = signals.alert / thresholds.alert, signals.leukaemia / thresholds.leukaemia
    urgencies = rulebook.urgencies(_measures(values, immature, *ratios), reliabilities)
    urgency = urgencies.max(axis=1)
    alert, rejected = urgency == _ALERT, reliabilities == Reliability.REJECTED.value
    by_plain_rule = (urgencies == _ALERT) @ rulebook.plain
    leukaemic = (urgencies > 0) @ rulebook.leukaemic

    unlikely = (
        (urgency == 0)
        & np.isfinite(values.take(_ESSENTIAL, axis=1).sum(axis=1))
        & (signals.alert < thresholds.doubt)
        & (values[:, _FIBRINOGEN] > limits.UNLIKELY_ABOVE_FIBRINOGEN)
        & ~(immature > limits.UNLIKELY_UP_TO_IMMATURE_PERCENT)
    )

    likeliest = probabilities.argmax(axis=1)
    not_apl = likeliest != APL
    incomplete = np.isnan(values.take(ADULT_COLUMNS, axis=1).sum(axis=1))
    # The first that holds is the reason for naming no subtype.
    withheld_if = {
        "no_sign_of_leukaemia": ~(alert | leukaemic),
        "rejected": rejected,
        "no_coagulation": reliabilities == Reliability.WITHOUT_COAGULATION.value,
        "outlier": outlier,
        # Beside an alert, "AML" would read as a reason not to act on it.
        "contradicts_alert": alert & not_apl,
        # The trees read a gap as a value: without MCV they call half of ALL "AML".
        "incomplete": incomplete & not_apl,
    }
    holds = np.array(list(withheld_if.values()))
    named = ~holds.any(axis=0)
    return Decisions(
        apl=_STATUSES[np.where(alert, 2, ~unlikely)],
        action=_ACTIONS[urgency],
        subtype=_SUBTYPES_OR_BLANK[np.where(named, likeliest, -1)],
        withheld=np.array([*withheld_if, ""])[np.where(named, -1, holds.argmax(axis=0))],
        alert_score=np.where(by_plain_rule, 1, signals.alert * ~rejected),
        urgencies=urgencies,
    )


def without_a_model(values: Floats) -> tuple[Mask, Mask]:
    """Where the plain rules alone raise an alert, and where they point to leukaemia."""
    unscored = np.full(len(values), np.nan)
    measures = _measures(values, immature_percent(values), unscored, unscored)
    urgencies = STANDARD.urgencies(measures, _reliabilities(values))
    return urgencies.max(axis=1) == _ALERT, (urgencies > 0) @ STANDARD.leukaemic


def _measures(values: Floats, *derived: Floats) -> Floats:
    """The columns `MEASURES`."""
    return np.concatenate([values, np.array(derived).T], axis=1)


def _reliabilities(values: Floats) -> NDArray[np.intp]:
    without_coagulation = np.isnan(values[:, _FIBRINOGEN] + values[:, _QUICK])
    rejected = values[:, INDEX["Specimen_rejected"]] > 0
    return np.where(rejected, Reliability.REJECTED.value, without_coagulation)
