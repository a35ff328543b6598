"""A site's own rules. It can add one, or make one of the table's stricter, and nothing else."""

from collections.abc import Mapping
from math import inf

from hemastream.errors import InputError
from hemastream.labs.rules.rule import Conditions, Rule, Sentence
from hemastream.labs.rules.table import RULES
from hemastream.labs.values import QUANTITIES
from hemastream_schemas.assessments import Action
from hemastream_schemas.scores import URGENCY

MOST_SITE_RULES = 100


class SiteRule(Conditions):
    """A new rule, or under the name of one in the table, what changes in it."""

    action: Action | None = None
    reason: Sentence = ""
    next_step: Sentence = ""
    source: Sentence = ""


def with_site_rules(changes: Mapping[str, SiteRule]) -> tuple[Rule, ...]:
    if len(changes) > MOST_SITE_RULES:
        raise InputError(f"A site can have {MOST_SITE_RULES} rules, not {len(changes)}.")
    rules = {rule.name: rule for rule in RULES}
    for name, change in sorted(changes.items()):
        rules[name] = _tightened(rules[name], change) if name in rules else _added(name, change)
        _check_limits(rules[name])
    return tuple(rules.values())


def _added(name: str, new: SiteRule) -> Rule:
    if not (new.tested and new.reason.strip()) or new.action in (None, "none"):
        raise InputError(
            f"The rule {name} is new, so it needs a limit or a finding, a reason, and an action "
            f"other than none. The rules that can be tightened are "
            f"{', '.join(rule.name for rule in RULES)}."
        )
    return Rule(**new.model_dump() | {"name": name, "source": new.source or "This site"})


def _tightened(rule: Rule, change: SiteRule) -> Rule:
    refusal = f"The rule {rule.name} can be tightened but not loosened"
    # A further condition would spare some of the patients whom the rule now catches.
    further = [
        *(change.at_least.keys() - rule.at_least.keys()),
        *(change.at_most.keys() - rule.at_most.keys()),
        *set(change.findings).difference(rule.findings),
        *set(change.missing).difference(rule.missing),
    ]
    if further:
        raise InputError(f"{refusal}: it cannot take a further condition on {min(further)}.")
    for name, limit in change.at_least.items():
        if limit > rule.at_least[name]:
            raise InputError(f"{refusal}: {name} cannot be above {rule.at_least[name]:g}.")
    for name, limit in change.at_most.items():
        if limit < rule.at_most[name]:
            raise InputError(f"{refusal}: {name} cannot be below {rule.at_most[name]:g}.")
    action = change.action or rule.action
    if URGENCY[action] < URGENCY[rule.action]:
        raise InputError(f"{refusal}: {action} is less urgent than {rule.action}.")
    return rule.model_copy(
        update={
            "at_least": rule.at_least | change.at_least,
            "at_most": rule.at_most | change.at_most,
            "action": action,
            "reason": change.reason or rule.reason,
            "next_step": f"{rule.next_step} {change.next_step}".strip(),
            "source": change.source or "This site",
            "in_curve": False,
        }
    )


def _check_limits(rule: Rule) -> None:
    """A limit in the wrong unit would make a rule apply to everybody or to nobody."""
    for name, limit in (*rule.at_least.items(), *rule.at_most.items()):
        if (known := QUANTITIES.get(name)) and not known.low <= limit <= known.high:
            raise InputError(
                f"The rule {rule.name} has an impossible limit of {limit:g}: {name} runs from "
                f"{known.low:g} to {known.high:g} {known.unit}".rstrip()
                + "."
            )
    for name in sorted(rule.tested):
        if name in rule.missing or rule.at_least.get(name, 0) > rule.at_most.get(name, inf):
            raise InputError(f"The rule {rule.name} can never apply: see its terms for {name}.")
