"""Adds ledgers up into feeds: one account for each sender, bounded in size."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta

from hemastream.labs.intake.accounting.ledger import LEFT_OUT, NOT_PATIENT_BLOOD, Ledger
from hemastream_schemas.feeds import Feed, Tally

MAX_TALLIES = 300
TALLY_LIFE = timedelta(days=30)
"""A spelling that a sender has given up is then no longer listed. The totals keep its count."""

FATE_WORDS = {
    "used": "used",
    "not_needed": "not needed",
    "other_fluid": "not blood",
    "control": "a control",
    "training": "training or test data",
    "device": "not a patient",
    "unknown_code": "unknown code",
    "unknown_unit": "unknown unit",
    "no_unit": "no unit",
    "unreadable": "unreadable",
    "impossible": "impossible value",
    "pending": "no value yet",
    "no_patient": "no patient",
    "unread": "not read",
}
GROUPS: dict[str, tuple[str, ...]] = {
    "left out": LEFT_OUT,
    "used": ("used",),
    "not a patient's blood": NOT_PATIENT_BLOOD,
    "not needed": ("not_needed",),
}
"""The four ways in which a value can end, the most pressing first."""
HOW_TO_PASTE = "Check these lines, then add them to the settings. A [heading] may stand only once."
IF_NOT_SEEN = "If one is listed as not needed, add its code to the site's codes."

_RANK = {fate: rank for rank, fates in enumerate(GROUPS.values()) for fate in fates}
_KEY_TESTS = ("WBC", "Platelets", "Fibrinogen", "PT")


def record_refusal(ledger: Ledger, sender: str) -> None:
    """Count a delivery that failed before its reader could account for it."""
    if not ledger.parts:
        with ledger.account(next((line.sender for line in ledger.values), sender), 0) as account:
            account.record_part("message", "unread")


def by_sender(ledger: Ledger) -> dict[str, Ledger]:
    senders = dict.fromkeys(part.sender for part in ledger.parts)
    senders |= dict.fromkeys(line.sender for line in ledger.values)
    if len(senders) == 1:
        return dict.fromkeys(senders, ledger)
    ledgers = {sender: Ledger() for sender in senders}
    for line, count in ledger.values.items():
        ledgers[line.sender].values[line] = count
    for part, count in ledger.parts.items():
        ledgers[part.sender].parts[part] = count
    return ledgers


def new_feed(interface: str, sender: str, at: datetime) -> Feed:
    return Feed(interface=interface, sender=sender, first_at=at, last_at=at)


def with_ledger(feed: Feed, ledger: Ledger, at: datetime, limit: int | None = MAX_TALLIES) -> Feed:
    """The feed after one more ledger of its sender's."""
    totals = {
        "message": Counter(feed.messages),
        "row": Counter(feed.rows),
        "value": Counter(feed.values),
    }
    for part, count in ledger.parts.items():
        totals[part.kind][part.fate] += count
    tallies = {spelling(each): each for each in feed.tallies if at - each.last_at < TALLY_LIFE}
    for (_, fate, code, name, unit, test), count in ledger.values.items():
        totals["value"][fate] += count
        key = fate, code, name, unit, test
        total = count + (tallies[key].count if key in tallies else 0)
        tallies[key] = Tally(
            fate=fate, code=code, name=name, unit=unit, test=test, count=total, last_at=at
        )
    kept = sorted(tallies.values(), key=lambda each: (_RANK[each.fate], at - each.last_at))[:limit]
    kept.sort(key=lambda each: (_RANK[each.fate], each.test, each.code, each.name))
    return feed.model_copy(
        update={
            "last_at": max(at, feed.last_at),
            "messages": dict(totals["message"]),
            "rows": dict(totals["row"]),
            "values": dict(totals["value"]),
            "tallies": tuple(kept),
        }
    )


def spelling(tally: Tally) -> tuple[str, ...]:
    return tally.fate, tally.code, tally.name, tally.unit, tally.test


def tallies_in(feed: Feed, group: str) -> list[Tally]:
    return [tally for tally in feed.tallies if tally.fate in GROUPS[group]]


def key_tests_not_seen(feed: Feed) -> list[str]:
    """Those of the tests that an APL alert rests on for which no code is known."""
    tests = (tally.test for tally in feed.tallies if tally.fate != "not_needed")
    seen = {"PT" if test == "INR" else test for test in tests}
    return [test for test in _KEY_TESTS if test not in seen] if feed.values else []


def describe_totals(feed: Feed) -> list[str]:
    """Such as `12 values: 1 left out, 11 used`."""
    totals = {"message": feed.messages, "row": feed.rows, "value": feed.values}
    return [_describe(noun, counts) for noun, counts in totals.items() if counts]


def _describe(noun: str, counts: Mapping[str, int]) -> str:
    total = sum(counts.values())
    grouped = {name: sum(counts.get(fate, 0) for fate in fates) for name, fates in GROUPS.items()}
    shares = ", ".join(f"{count:,} {name}" for name, count in grouped.items() if count)
    return f"{total:,} {noun}{'' if total == 1 else 's'}: {shares}."
