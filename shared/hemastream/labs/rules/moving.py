"""Moves an assessment from the pager to the bench, unless something outranks its context."""

from hemastream.labs.rules import wording
from hemastream.labs.rules.context import Context
from hemastream.labs.rules.next_steps import IN_CONTEXT
from hemastream.labs.rules.rulebook import Rulebook
from hemastream.labs.rules.table import RULES
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.scores import URGENCY

BENCH = URGENCY["review_smear"]
"""Anything more urgent pages a doctor."""


def moved_to_bench(assessment: Assessment, context: Context, rulebook: Rulebook) -> Assessment:
    applying = [rule for rule in rulebook.rules if rule.name in assessment.rules]
    paging = [rule for rule in applying if URGENCY[rule.action] > BENCH]
    of_the_site = any(rule not in RULES for rule in paging)
    stands = assessment.action == "apl_alert" and not context.moves_alerts
    if URGENCY[assessment.action] <= BENCH or of_the_site or stands:
        return assessment
    asking = [rule for rule in applying if rule.next_step]
    found = dict.fromkeys(rule.reason for rule in (*paging, *asking))
    changes = {
        "action": "review_smear",
        "action_without_context": assessment.action,
        "apl": "not_excluded",
        "subtype": None,
        "predictive_value": None,
        "context": wording.context_sentences(context),
        "reasons": (*found, *wording.reasons_in_context(assessment.values)),
        "next_step": " ".join(dict.fromkeys([IN_CONTEXT, *(rule.next_step for rule in asking)])),
    }
    return assessment.model_copy(update=changes)
