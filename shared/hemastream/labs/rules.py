"""The clinical rules: from patients' values and scores to what somebody should do."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemastream.labs.screen import Signals, Thresholds
from hemastream.labs.subtypes import ADULT_COLUMNS, APL, SUBTYPES
from hemastream.labs.values import INDEX, Flags, Floats

Labels = NDArray[np.str_]

ESSENTIAL = ("WBC_G_L", "Platelets_G_L", "Fibrinogen_g_L", "PT_percent")
"""APL is never unlikely without these."""
_JUDGED = np.array([INDEX[name] for name in (*ESSENTIAL, "Blasts_percent")])
_COUNTED = np.array(
    [INDEX[name] for name in ("WBC_G_L", "Platelets_G_L", "ANC_G_L", "Blasts_percent")]
)

_NOTABLE_BLASTS = 5
_LEUKOCYTOSIS, _MARKED_LEUKOCYTOSIS, _HYPERLEUKOCYTOSIS = 25, 50, 100
_LOW_FIBRINOGEN, _LOW_PLATELETS, _VERY_LOW_PLATELETS = 1.5, 100, 50
_LEUKOPENIA, _THROMBOCYTOPENIA = 3.5, 150

# Each from the least to the most urgent.
_STATUSES = np.array(["unlikely", "not_excluded", "suspected"])
_ACTIONS = np.array(["none", "leukaemia_review", "order_coagulation", "apl_alert"])
_SUBTYPES_OR_BLANK = np.array([*SUBTYPES, ""])


class Decisions(NamedTuple):
    apl: Labels
    action: Labels
    subtype: Labels
    """Blank where it is withheld."""
    leukaemic: Flags
    near_alert: Flags
    coagulopathy: Flags


def plainly_leukaemic(values: Floats) -> Flags:
    """Blood counts that need no screen."""
    wbc, platelets, neutrophils, blasts = values.take(_COUNTED, axis=1).T
    # An analyser that sees blasts holds its differential back for the microscope.
    crowded = (wbc >= _MARKED_LEUKOCYTOSIS) | (
        (wbc >= _LEUKOCYTOSIS) & (platelets <= _LOW_PLATELETS)
    )
    held_back = crowded & np.isnan(neutrophils)
    plain: Flags = held_back | (wbc >= _HYPERLEUKOCYTOSIS) | (blasts >= _NOTABLE_BLASTS)
    return plain


def decide(
    values: Floats,
    probabilities: Floats,
    outlier: Flags,
    signals: Signals,
    thresholds: Thresholds,
    confidently_not_apl: float,
) -> Decisions:
    """A comparison with a missing value is false, so no rule below rests on one."""
    wbc, platelets, fibrinogen, quick, blasts = values.take(_JUDGED, axis=1).T
    has_coagulation = np.isfinite(fibrinogen + quick)
    low_fibrinogen = fibrinogen <= _LOW_FIBRINOGEN

    # The gate has no say here: the sickest patients are the most extreme.
    alert = signals.alert >= thresholds.alert

    leukaemic = (signals.leukaemia >= thresholds.leukaemia) | plainly_leukaemic(values)
    near_alert = signals.alert >= thresholds.alert / 2
    coagulopathy = low_fibrinogen & (platelets <= _LOW_PLATELETS)
    concern = leukaemic | near_alert | coagulopathy

    # APL can begin as two mild cytopenias with normal coagulation.
    bicytopenia = (wbc <= _LEUKOPENIA) & (platelets <= _THROMBOCYTOPENIA)
    model_excludes = (probabilities[:, APL] < confidently_not_apl) & ~outlier
    unlikely = (
        (has_coagulation & np.isfinite(wbc + platelets))
        & (signals.alert < thresholds.doubt)
        & ~(bicytopenia | low_fibrinogen | (platelets <= _VERY_LOW_PLATELETS) | (blasts > 0))
        & (model_excludes | ~leukaemic)
    )

    likeliest = probabilities.argmax(axis=1)
    # Beside an alert, "AML" would read as a reason not to act on it.
    worth_naming = np.where(alert, likeliest == APL, leukaemic)
    # The trees read a gap as a value: without MCV they call half of ALL "AML".
    complete = np.isfinite(values.take(ADULT_COLUMNS, axis=1).sum(axis=1))
    well_founded = complete | ((likeliest == APL) & has_coagulation)
    named = worth_naming & well_founded & ~outlier
    return Decisions(
        apl=_STATUSES[np.where(alert, 2, ~unlikely)],
        action=_ACTIONS[np.where(alert, 3, concern * (2 - has_coagulation))],
        subtype=_SUBTYPES_OR_BLANK[np.where(named, likeliest, -1)],
        leukaemic=leukaemic,
        near_alert=near_alert,
        coagulopathy=coagulopathy,
    )
