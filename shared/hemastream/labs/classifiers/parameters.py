"""One table of parameters for each method, with the origin of every number.

Paper: from AIPAL (Alcazer et al., Lancet Digital Health 2024), or the code of its international
validation study. Own: chosen for Hemastream while looking at the 905 patients and 7,280
inpatients of docs/lab-methods.md. The effect of changing any one of these was not measured.
"""

from typing import Final


class Aipal:
    """Gradient-boosted trees on ten routine values, and three cutoffs for each subtype."""

    ADULT_ROUNDS = 624  # Paper.
    ADULT_TREES: Final = {  # Paper.
        "max_depth": 7,
        "eta": 0.2397,
        "gamma": 2.046,
        "colsample_bytree": 0.576,
        "min_child_weight": 11,
        "subsample": 0.911,
    }
    # Paper, which also stops early.
    PAEDIATRIC_TREES: Final = {
        "max_depth": 6,
        "eta": 0.1,
        "subsample": 0.8,
        "colsample_bytree": 0.8,
    }
    MOST_PAEDIATRIC_ROUNDS = 500  # Own.
    EARLY_STOPPING_ROUNDS = 10  # Own.
    FEWEST_FEATURES = 4  # Own. With fewer, no probabilities are given.
    CONFIDENT_PRECISION = 0.95  # Own. The share of "confident" calls that must be right.
    MISSED_WHEN_CONFIDENTLY_NOT = 0.01  # Own.
    HIGHEST_CONFIDENTLY_NOT = 0.05  # Own.


class OutlierGate:
    """An Isolation Forest and a Local Outlier Factor (LOF) for each subtype."""

    FOREST_SEED = 123  # Paper.
    NEIGHBOURS = 20  # Paper, and scikit-learn's default.
    LIBRARY_LIMITS = (-0.5, -1.5)  # Paper: scikit-learn's "auto", for the forest and the LOF.
    SURE = 0.65  # Own. From this probability a call gets the more lenient limits.
    SET_ASIDE_WHEN_UNSURE = 0.2  # Own. The study gated only the calls that it was unsure of.
    SET_ASIDE_WHEN_SURE = 0.01  # Own. A sure call must be extreme to be withheld.
    FEWEST_FOR_OWN_GATE = 30  # Own. A rarer subtype is compared with all patients.
    SMALLEST_CLUSTER = 3  # Own. The LOF holds means of patients, and no patient's row.
    MOST_CLUSTERS = 80  # Own.
    MOST_CLUSTERED = 3000  # Own.


class LeukaemiaScreen:
    """Three small boosted models. It is in no paper, so every number is our own.

    `training.screen` has each question's weights, and `training.variants` the varied copies.
    """

    ROUNDS = 100
    TREES: Final = {
        "max_depth": 4,
        "eta": 0.18,
        "min_child_weight": 1,
        "colsample_bynode": 0.3,
        "max_bin": 64,
    }
    COPIED_ROWS: Final = {"apl": 8000, "other": 12_000, "control": 30_000}
    BLASTS_OF_LEUKAEMIA = 20  # Per cent: the usual definition of acute leukaemia.
    # Calling a haematologist to another leukaemia is a small harm next to calling one to a patient
    # who has none. Without fibrinogen the pattern must be clearer: ordering it settles the matter.
    COST_OF_OTHER_LEUKAEMIA = 0.025
    COST_WITHOUT_FIBRINOGEN = 0.12
    # What the thresholds allow among patients left out of training. Each leaves room for chance
    # below what a hospital is promised: 3 and 15 per 1,000 inpatients, and 12% of other leukaemias.
    ALERTS_AMONG_CONTROLS = 0.0025
    SCREENED_AMONG_CONTROLS = 0.013
    ALERTS_AMONG_OTHER_LEUKAEMIAS = 0.11
    THRESHOLD_RANGE = (0.05, 0.95)
    LOWEST_APL_SCORE = 0.01
