"""What a clinician is asked to do for each action."""

from hemastream_schemas.assessments import Action, Assessment

# Treatment is a haematologist's decision, so no next step names a drug.
NEXT_STEPS: dict[Action, str] = {
    "apl_alert": (
        "Examine a blood smear urgently and call the haematologist now. "
        "Request a rapid PML::RARA test."
    ),
    "order_coagulation": (
        "Order fibrinogen and PT now, and examine a blood smear urgently. "
        "APL cannot be excluded without coagulation results."
    ),
    "leukaemia_review": "Examine a blood smear and ask a haematologist to review it today.",
    "review_smear": "Make a smear and examine it for blasts and promyelocytes.",
    "none": (
        "The latest results call for no alert. "
        "If the patient bleeds or you suspect leukaemia, examine a blood smear all the same."
    ),
}
IN_CONTEXT = (
    "Examine a smear now for blasts and promyelocytes, and call the haematologist if there are any."
)


def next_step_of(assessment: Assessment) -> str:
    return assessment.next_step or NEXT_STEPS[assessment.action]
