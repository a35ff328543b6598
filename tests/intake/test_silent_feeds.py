"""A feed that stops is a fault, and a quiet night or weekend is not. All traffic is simulated."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from hemastream_services.lab_intake.feeds.rhythm import SLOT, Rhythm
from hemastream_services.lab_intake.feeds.statistics import FeedStatistics
from hemastream_services.lab_intake.mllp.frames import store_frames
from hemastream_services.lab_intake.store import ledgers
from tests.intake.messages import PLATELETS, obr, oru, pid
from tests.support.waiting import wait_until

MONDAY = datetime(2025, 3, 3, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
ALLOWED = 2 * HOUR

RESULTS_AN_HOUR = {
    "hospital": lambda at: 60 if 7 <= at.hour < 20 else 6,
    "small hospital": lambda at: 6 if 7 <= at.hour < 20 and at.weekday() < 5 else 0.5,
    "office hours": lambda at: 20 if 8 <= at.hour < 17 and at.weekday() < 5 else 0,
    "daily file": lambda at: 6 if (at.hour, at.minute) == (6, 0) else 0,
}


def arrivals(kind, days, seed=0):
    chance, rate = random.Random(seed), RESULTS_AN_HOUR[kind]
    slots = (MONDAY + number * SLOT for number in range(days * DAY // SLOT))
    return [at for at in slots if chance.random() < rate(at) / 6]


def learnt(times):
    rhythm = Rhythm(last_at=times[0])
    for at in times:
        rhythm = rhythm.with_result(at)
    return rhythm


def false_alarms(times):
    rhythm, count = Rhythm(last_at=times[0]), 0
    for at, following in pairwise(times):
        rhythm = rhythm.with_result(at)
        count += rhythm.has_stopped(following, ALLOWED)
    return count


@pytest.mark.parametrize("kind", RESULTS_AN_HOUR)
def test_usual_nights_and_weekends_are_no_fault_from_the_first_day(kind):
    assert [false_alarms(arrivals(kind, 56, seed)) for seed in range(3)] == [0, 0, 0]


def test_a_change_of_the_clocks_is_no_fault():
    times = arrivals("office hours", 42)
    assert false_alarms([at + HOUR * (at > MONDAY + 27 * DAY) for at in times]) == 0


@pytest.mark.parametrize(
    ("kind", "stops", "told_by"),
    [
        ("hospital", 3 * DAY + 10 * HOUR, 3 * DAY + 12.5 * HOUR),
        ("hospital", 33 * DAY + 2 * HOUR, 33 * DAY + 4.5 * HOUR),
        ("small hospital", 29 * DAY + 10 * HOUR, 29 * DAY + 12.5 * HOUR),
        ("office hours", 3 * DAY + 10 * HOUR, 7 * DAY + 10.5 * HOUR),
        ("office hours", 32 * DAY + 18 * HOUR, 35 * DAY + 10.5 * HOUR),
        ("daily file", 29 * DAY + 7 * HOUR, 31 * DAY + 7 * HOUR),
    ],
)
def test_a_feed_that_stops_is_missed_and_stays_missed(kind, stops, told_by):
    rhythm = learnt([at for at in arrivals(kind, 35) if at < MONDAY + stops])
    assert not rhythm.has_stopped(MONDAY + stops + HOUR, ALLOWED)
    for later in range(60):
        assert rhythm.has_stopped(MONDAY + told_by + later * DAY, ALLOWED)


def test_an_earlier_outage_does_not_make_the_next_one_usual():
    times = [at for at in arrivals("hospital", 36) if (at - MONDAY).days != 29]
    assert learnt(times).has_stopped(MONDAY + 36 * DAY + 2.5 * HOUR, ALLOWED)


def test_a_sender_that_was_only_tried_out_is_not_missed():
    assert not learnt(arrivals("hospital", 1)).has_stopped(MONDAY + 30 * DAY, ALLOWED)


def count(sender):
    return oru(pid(), obr(), PLATELETS, sender=sender)


def deliver(publisher, message, times):
    """Records the message's account as if it had come at each of these times."""
    FeedStatistics(publisher.outbox, {}).catch_up(datetime.now(UTC))
    store_frames(publisher, [message], enhanced=True)
    with publisher.outbox.database.write() as connection:
        ((position, entry),) = ledgers.oldest(connection, 1).items()
        ledgers.remove(connection, [position])
        ledgers.append(connection, [entry._replace(at=at) for at in times])


def hourly(until):
    return [until - hours * HOUR for hours in range(96, -1, -1)]


def test_the_running_service_reports_each_silent_feed_until_its_next_result(intake):
    now, publisher = datetime.now(UTC), intake.publisher()
    deliver(publisher, count("NORTH"), hourly(now - 3 * HOUR))
    deliver(publisher, oru(pid(), kind="ADT^A01", sender="NORTH"), [now])
    deliver(publisher, count("SOUTH"), hourly(now))
    with intake.running():
        loop = intake.loops["lab-feeds"]
        assert "No usable result has come since" in wait_until(lambda: loop.problem)
        assert list(loop.problems_by_part) == ["Feed 'NORTH' (mllp)"]
        store_frames(publisher, [count("NORTH")], enhanced=True)
        wait_until(lambda: not loop.problem)


def test_a_silent_feed_is_retired_only_if_another_goes_on(intake):
    now, publisher = datetime.now(UTC), intake.publisher()
    statistics = FeedStatistics(publisher.outbox, {}, ALLOWED)
    deliver(publisher, count("OLD"), hourly(now - 30 * DAY))
    statistics.catch_up(now)
    assert list(statistics.problems_by_feed(now)) == ["Feed 'OLD' (mllp)"]
    assert FeedStatistics(publisher.outbox, {}, timedelta(0)).problems_by_feed(now) == {}
    deliver(publisher, count("NEW"), [now])
    statistics.catch_up(now)
    assert statistics.problems_by_feed(now) == {}
