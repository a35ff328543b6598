"""Adds the waiting ledgers to each feed's totals, and publishes its summary and its problem."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from prometheus_client import Counter
from pydantic import AwareDatetime, Field
from sqlalchemy import ColumnElement, Connection, func, select

from hemastream.labs.intake.accounting.feeds import by_sender, new_feed, spelling, with_ledger
from hemastream.labs.intake.accounting.ledger import Ledger
from hemastream.labs.intake.accounting.mapping import settings_for
from hemastream.labs.intake.vocabulary.site import Sites
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.storage.database import upsert
from hemastream.runtime.storage.outbox import Outbox
from hemastream_schemas.base import Record, content_id
from hemastream_schemas.feeds import MAX_FEEDS, Feed, FeedSummary, feed_key
from hemastream_services.lab_intake.feeds import health
from hemastream_services.lab_intake.feeds.rhythm import Rhythm
from hemastream_services.lab_intake.store import ledgers
from hemastream_services.lab_intake.store.tables import feeds

PAUSE_SECONDS = 1.0
LEDGERS_AT_ONCE = 500
SUMMARY_EVERY = timedelta(seconds=30)
"""While only the counts change. A new code, unit or problem is published at once."""
IMPORT = "import"
"""Whoever imports a file is told of its faults at the terminal, so it is never a problem."""
RETIRED_AFTER = timedelta(days=7)
"""A silent feed is no longer missed once others have gone on for this long without it."""
_FEEDS_NAMED = 3

VALUES = Counter("hemastream_intake_values", "Values received, by fate.", ["interface", "fate"])
PARTS = Counter(
    "hemastream_intake_parts", "Messages and rows received, by fate.", ["interface", "kind", "fate"]
)


class FeedState(Record):
    format_version: Literal[1] = 1
    feed: Feed
    recent: dict[str, health.RecentFates] = Field(default_factory=dict)
    rhythm: Rhythm | None = None
    summary_due_at: AwareDatetime | None = None

    def problem(self, now: datetime) -> str:
        return " ".join(map(str, health.failures(self.recent, now)))


@dataclass(frozen=True)
class FeedStatistics:
    outbox: Outbox
    sites: Sites
    allowed_silence: timedelta = timedelta(0)

    def run(self, loop: Loop) -> None:
        # The settings may have changed, and with them what is left to map.
        with self.outbox.database.write(redoable=True) as connection:
            connection.execute(feeds.update().values(summary_due_at=datetime.now(UTC)))
        while loop.running():
            now = datetime.now(UTC)
            added = self.catch_up(now)
            loop.problems_by_part = self.problems_by_feed(now)
            loop.problem = describe(loop.problems_by_part)
            if added < LEDGERS_AT_ONCE:
                loop.sleep(PAUSE_SECONDS)

    def catch_up(self, now: datetime) -> int:
        """Returns how many ledgers it added."""
        with self.outbox.database.turn("feed accounts") as connection:
            entries = ledgers.oldest(connection, LEDGERS_AT_ONCE)
            delivered = _by_feed(entries.values())
            is_due = (feeds.c.summary_due_at <= now) | (feeds.c.problem_until <= now)
            states = _read(connection, feeds.c.key.in_(delivered) | is_due)
            for key, (sender, deliveries) in delivered.items():
                states[key] = _with_deliveries(states.get(key), sender, deliveries, now)
            if states:
                self._commit(list(entries), states, now)
        _count(entries.values())
        return len(entries)

    def problems_by_feed(self, now: datetime) -> dict[str, str]:
        with self.outbox.database.read() as connection:
            failing = _read(connection, feeds.c.problem_until > now).values()
            stopped = self._stopped(connection, now) if self.allowed_silence else {}
        return stopped | {_name(each.feed): each.problem(now) for each in failing}

    def _stopped(self, connection: Connection, now: datetime) -> dict[str, str]:
        heard_at = feeds.c.last_result_at
        if (newest := connection.scalar(select(func.max(heard_at)))) is None:
            return {}
        quiet = _read(
            connection, heard_at.between(newest - RETIRED_AFTER, now - self.allowed_silence)
        )
        return {
            _name(each.feed): _silence(each.rhythm.last_at)
            for each in quiet.values()
            if each.rhythm and each.rhythm.has_stopped(now, self.allowed_silence)
        }

    def _commit(self, positions: list[int], states: dict[str, FeedState], now: datetime) -> None:
        newest = sorted(states.items(), key=lambda item: item[1].feed.last_at)[-MAX_FEEDS:]
        rows, summaries = [], []
        for key, state in newest:
            is_due = state.summary_due_at is None or state.summary_due_at <= now
            summaries += [self._summary(state, now)] if is_due else []
            ends = (failure.until for failure in health.failures(state.recent, now))
            rows.append(
                {
                    "key": key,
                    "last_at": state.feed.last_at,
                    "last_result_at": state.rhythm and state.rhythm.last_at,
                    "summary_due_at": None if is_due else state.summary_due_at,
                    "problem_until": max(ends, default=None),
                    "value": state.model_dump_json(exclude={"summary_due_at"}),
                }
            )
        kept = select(feeds.c.key).order_by(feeds.c.last_at.desc()).limit(MAX_FEEDS)
        with self.outbox.transaction(redoable=True) as transaction:
            connection = transaction.connection
            ledgers.remove(connection, positions)
            connection.execute(upsert(connection, feeds), rows)
            connection.execute(feeds.delete().where(feeds.c.key.not_in(kept)))
            transaction.publish(*summaries)

    def _summary(self, state: FeedState, now: datetime) -> FeedSummary:
        problem, settings = state.problem(now), settings_for([state.feed], self.sites)
        return FeedSummary(
            id=content_id("feed_summary", state.feed, problem, settings),
            feed=state.feed,
            made_at=now,
            problem=problem,
            settings=settings,
        )


def describe(problems: dict[str, str]) -> str:
    named = [f"{feed}: {problem}" for feed, problem in problems.items()][:_FEEDS_NAMED]
    return " ".join([*named, "See Feeds on the status page."]) if named else ""


def _read(connection: Connection, condition: ColumnElement[bool]) -> dict[str, FeedState]:
    query = select(feeds).where(condition).order_by(feeds.c.last_at.desc())
    return {
        row.key: FeedState.model_validate_json(row.value).model_copy(
            update={"summary_due_at": row.summary_due_at}
        )
        for row in connection.execute(query)
    }


def _by_feed(
    entries: Iterable[ledgers.DeliveryLedger],
) -> dict[str, tuple[str, list[ledgers.DeliveryLedger]]]:
    grouped: defaultdict[tuple[str, str], list[ledgers.DeliveryLedger]] = defaultdict(list)
    for entry in entries:
        for sender, ledger in by_sender(entry.ledger).items():
            grouped[entry.interface, sender].append(entry._replace(ledger=ledger))
    newest = sorted(grouped, key=lambda feed: grouped[feed][-1].at)[-MAX_FEEDS:]
    return {feed_key(*feed): (feed[1], grouped[feed]) for feed in newest}


def _with_deliveries(
    state: FeedState | None,
    sender: str,
    deliveries: Sequence[ledgers.DeliveryLedger],
    now: datetime,
) -> FeedState:
    interface, first_at, _ = deliveries[0]
    before = state or FeedState(feed=new_feed(interface, sender, first_at))
    total, recent, rhythm = Ledger(), before.recent, before.rhythm
    for _, at, ledger in deliveries:
        total.values.update(ledger.values)
        total.parts.update(ledger.parts)
        if interface != IMPORT:
            recent = health.with_delivery(recent, ledger, at)
            if any(line.fate == "used" for line in ledger.values):
                rhythm = rhythm.with_result(at) if rhythm else Rhythm(last_at=at)
    feed = with_ledger(before.feed, total, deliveries[-1].at)
    after = FeedState(feed=feed, recent=recent, rhythm=rhythm)
    is_notable = (
        state is None
        or bool(health.failures(before.recent, now)) != bool(health.failures(recent, now))
        or set(map(spelling, after.feed.tallies)) - set(map(spelling, before.feed.tallies))
    )
    due_at = now if is_notable else before.summary_due_at or now + SUMMARY_EVERY
    return after.model_copy(update={"summary_due_at": due_at})


def _name(feed: Feed) -> str:
    sender = "".join(filter(str.isprintable, feed.sender))
    return f"Feed '{sender}' ({feed.interface})" if sender else f"The {feed.interface} feed"


def _silence(since: datetime) -> str:
    return (
        f"No usable result has come since {since.astimezone():%Y-%m-%d %H:%M %Z}, which is "
        "unusual for this feed. Check the sending system."
    )


def _count(entries: Iterable[ledgers.DeliveryLedger]) -> None:
    for interface, _, ledger in entries:
        fates: defaultdict[str, int] = defaultdict(int)
        for line, count in ledger.values.items():
            fates[line.fate] += count
        for fate, count in fates.items():
            VALUES.labels(interface, fate).inc(count)
        for part, count in ledger.parts.items():
            PARTS.labels(interface, part.kind, part.fate).inc(count)
