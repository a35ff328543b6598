"""The rules that stand under every model. A patient gets the most urgent action that applies.

Counts are in 10⁹/L, and haemoglobin and fibrinogen in g/L. `Rule.action_on` says what becomes of
an action without coagulation results, and on a rejected specimen.
"""

from hemastream.labs.rules.rule import Rule

_TRAINED = "Threshold set in training"
_MEASURED = "Own choice, measured"
_JUDGED = "Own choice, not measured"
_MEASURED_AND_ELN = "Own choice, measured; ELN 2019"

_LOOKS_LEUKAEMIC = "The blood count looks like acute leukaemia."
_CANCELLED = "The blood count was cancelled, and coagulation is abnormal."
_REPEAT_COUNT = "Repeat the blood count on a new specimen, and examine a smear of it."
_FIND_WBC = "Look up the WBC of this specimen, and resend it. Examine a smear now."

RULES = (
    Rule(
        name="promyelocytes",
        at_least={"Promyelocytes_percent": 10},
        action="apl_alert",
        reason="Promyelocytes were seen in numbers that suggest APL, whatever the other results.",
        source=_JUDGED,
        leukaemic=True,
    ),
    Rule(
        name="auer_rods",
        findings=("Auer_rods",),
        action="apl_alert",
        reason="Auer rods or faggot cells were seen: APL must be ruled out.",
        source=_JUDGED,
        leukaemic=True,
    ),
    Rule(
        name="clear_coagulopathy",
        at_most={"Fibrinogen_g_L": 1.0, "Platelets_G_L": 50},
        action="apl_alert",
        reason="Fibrinogen and platelets are both very low. A normal differential does not "
        "exclude APL, since analysers can count promyelocytes as neutrophils or monocytes.",
        source=_MEASURED_AND_ELN,
        in_curve=True,
    ),
    Rule(
        name="no_clot_low_platelets",
        findings=("No_clot",),
        at_most={"Platelets_G_L": 50},
        missing=("Fibrinogen_g_L",),
        action="apl_alert",
        reason="No clot formed and platelets are very low. Fibrinogen may be too low to measure.",
        source=_JUDGED,
    ),
    Rule(
        name="apl_pattern",
        at_least={"alert_ratio": 1},
        action="apl_alert",
        reason="The blood count and coagulation fit the pattern of APL.",
        source=_TRAINED,
        in_curve=True,
    ),
    Rule(
        name="leukaemia_pattern",
        at_least={"screen_ratio": 1},
        action="leukaemia_review",
        reason=_LOOKS_LEUKAEMIC,
        source=_TRAINED,
        leukaemic=True,
    ),
    Rule(
        name="blasts",
        at_least={"Immature_percent": 5},
        action="leukaemia_review",
        reason="Blasts or promyelocytes were seen in the blood.",
        source=_JUDGED,
        leukaemic=True,
    ),
    Rule(
        name="hyperleukocytosis",
        at_least={"WBC_G_L": 100},
        action="leukaemia_review",
        reason=_LOOKS_LEUKAEMIC,
        source=_MEASURED,
        leukaemic=True,
    ),
    # An analyser that sees blasts holds its differential back for the microscope.
    Rule(
        name="no_differential_high_count",
        at_least={"WBC_G_L": 50},
        missing=("ANC_G_L",),
        action="leukaemia_review",
        reason=_LOOKS_LEUKAEMIC,
        source=_MEASURED,
        leukaemic=True,
    ),
    Rule(
        name="no_differential_low_platelets",
        at_least={"WBC_G_L": 25},
        at_most={"Platelets_G_L": 100},
        missing=("ANC_G_L",),
        action="leukaemia_review",
        reason=_LOOKS_LEUKAEMIC,
        source=_MEASURED,
        leukaemic=True,
    ),
    Rule(
        name="near_apl_pattern",
        at_least={"alert_ratio": 0.5},
        action="leukaemia_review",
        reason="The blood count and coagulation come close to the pattern of APL.",
        source=_MEASURED,
    ),
    Rule(
        name="coagulopathy",
        at_most={"Fibrinogen_g_L": 1.5, "Platelets_G_L": 100},
        action="leukaemia_review",
        reason="Fibrinogen and platelets are both low: check a smear for promyelocytes.",
        source=_MEASURED,
    ),
    Rule(
        name="specimen_rejected",
        findings=("Specimen_rejected",),
        action="review_smear",
        reason="The specimen was clotted or rejected, so its counts and clotting values cannot "
        "be relied on.",
        next_step="Ask for a new specimen, and repeat the blood count and coagulation on it.",
        source=_JUDGED,
    ),
    Rule(
        name="count_unusable",
        findings=("Count_unusable",),
        action="review_smear",
        reason="A cell count arrived, but could not be used.",
        next_step="Look the count up in the laboratory system, and resend or repeat it. "
        "If it is abnormal, examine a smear.",
        source=_JUDGED,
    ),
    Rule(
        name="promyelocytes_no_wbc",
        at_least={"Promyelocytes_G_L": 0.001},
        missing=("Promyelocytes_percent",),
        action="review_smear",
        reason="Promyelocytes were counted, and there is no WBC that gives their share.",
        next_step=_FIND_WBC,
        source=_JUDGED,
    ),
    Rule(
        name="blasts_no_wbc",
        at_least={"Blasts_G_L": 0.001},
        missing=("Blasts_percent",),
        action="review_smear",
        reason="Blasts were counted, and there is no WBC that gives their share.",
        next_step=_FIND_WBC,
        source=_JUDGED,
    ),
    Rule(
        name="cancelled_low_fibrinogen",
        findings=("Count_cancelled",),
        at_most={"Fibrinogen_g_L": 2},
        action="review_smear",
        reason=_CANCELLED,
        next_step=_REPEAT_COUNT,
        source=_JUDGED,
    ),
    Rule(
        name="cancelled_long_pt",
        findings=("Count_cancelled",),
        at_most={"PT_percent": 70},
        action="review_smear",
        reason=_CANCELLED,
        next_step=_REPEAT_COUNT,
        source=_JUDGED,
    ),
    Rule(
        name="no_clot",
        findings=("No_clot",),
        action="review_smear",
        reason="No clot formed in a clotting test.",
        next_step="Repeat fibrinogen and PT on a new specimen now, with a blood count and a smear.",
        source=_JUDGED,
    ),
    Rule(
        name="low_fibrinogen_no_count",
        at_most={"Fibrinogen_g_L": 1.5},
        missing=("Platelets_G_L",),
        action="review_smear",
        reason="Fibrinogen is low, and there is no platelet count to judge it by.",
        next_step="Run a blood count now, and examine a smear of it.",
        source=_MEASURED,
    ),
    Rule(
        name="very_low_fibrinogen",
        at_most={"Fibrinogen_g_L": 1.0},
        action="review_smear",
        reason="Fibrinogen is very low.",
        source=_MEASURED_AND_ELN,
    ),
    Rule(
        name="severe_thrombocytopenia",
        at_most={"Platelets_G_L": 50},
        action="review_smear",
        reason="Platelets are very low.",
        source=_MEASURED_AND_ELN,
    ),
    Rule(
        name="severe_leukopenia",
        at_most={"WBC_G_L": 1.5},
        action="review_smear",
        reason="The white cell count is very low.",
        source=_MEASURED,
    ),
    Rule(
        name="severe_neutropenia",
        at_most={"ANC_G_L": 0.5},
        action="review_smear",
        reason="Neutrophils are very low.",
        source=_MEASURED,
    ),
    Rule(
        name="severe_anaemia",
        at_most={"Hb_g_L": 70},
        action="review_smear",
        reason="Haemoglobin is very low.",
        source=_MEASURED,
    ),
    Rule(
        name="bicytopenia",
        at_most={"WBC_G_L": 3.5, "Platelets_G_L": 150},
        action="review_smear",
        reason="White cells and platelets are both low, which is how APL can begin.",
        source=_MEASURED,
    ),
    Rule(
        name="low_platelets_low_normal_count",
        at_most={"WBC_G_L": 6, "Platelets_G_L": 80},
        action="review_smear",
        reason="Platelets are low, without the rise in white cells that infection often brings.",
        source=_MEASURED,
    ),
    Rule(
        name="high_count_low_platelets",
        at_least={"WBC_G_L": 20},
        at_most={"Platelets_G_L": 100},
        action="review_smear",
        reason="The white cell count is high and platelets are low. Analysers can count "
        "promyelocytes as neutrophils or monocytes.",
        source=_MEASURED,
    ),
)
