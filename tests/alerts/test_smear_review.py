"""What is meant for the laboratory's bench stays there."""

import pytest

from tests.alerts.bench import Bench, acknowledgement, score

HOOK = {"webhook_url": "http://127.0.0.1/unused", "webhook_secret": "unused"}
REPEAT = "Ask for a new specimen."


def asking(step, *arguments):
    plain = score(*arguments)
    assessment = plain.assessment.model_copy(update={"next_step": step})
    return plain.model_copy(update={"assessment": assessment})


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({}, []),
        ({"bench_urls": "unused"}, ["bench-1"]),
        ({"webhook_gets_bench": True}, ["webhook"]),
    ],
)
def test_a_smear_review_reaches_no_doctor_and_starts_no_timer(settings, told):
    feed = Bench(**HOOK, review_urls="unused", **settings)
    assert feed.give(score(1, "review_smear")) == [(name, "raised") for name in told]
    assert not any(each.urgent for each in feed.sent[1:])
    assert (feed.alert.status, feed.state.due_at) == ("open", None)
    assert feed.at_minute(100_000) == []
    assert feed.give(score(2, "none")) == [(name, "retracted") for name in told]
    assert feed.alert.audience == "bench"


@pytest.mark.parametrize(("settings", "told"), [({}, "bench-1"), (HOOK, "webhook")])
def test_the_bench_gets_a_page_only_if_no_doctor_can(settings, told):
    feed = Bench(apprise_urls=None, escalation_urls=None, bench_urls="unused", **settings)
    assert feed.give(score(1, "apl_alert")) == [(told, "raised")]


def test_a_smear_review_that_becomes_urgent_is_a_new_page_with_its_own_wait():
    feed = Bench(bench_urls="unused")
    feed.give(score(1, "review_smear"))
    feed.give(acknowledgement(feed.alert))
    worse = score(2, "apl_alert", minute=600)
    assert feed.give(worse) == [("bench-1", "raised"), ("first-line-1", "raised")]
    assert (feed.alert.audience, feed.alert.raised_at) == ("doctors", worse.received_at)
    assert ("escalation-1", "escalated") in feed.at_minute(615)


@pytest.mark.parametrize("action", ["apl_alert", "leukaemia_review"])
def test_doctors_are_stood_down_once_when_an_alert_moves_to_the_bench(action):
    feed = Bench(bench_urls="unused")
    feed.give(score(1, action))
    assert feed.give(score(2, "review_smear")) == [
        ("bench-1", "updated"),
        ("first-line-1", "updated"),
    ]
    assert feed.state.due_at is None
    assert feed.give(score(3, "none")) == [("bench-1", "retracted")]


@pytest.mark.parametrize(
    ("action", "channel"), [("review_smear", "bench-1"), ("order_coagulation", "first-line-1")]
)
def test_a_new_request_reopens_what_was_acknowledged_and_more_of_the_same_does_not(action, channel):
    feed = Bench(bench_urls="unused")
    feed.give(score(1, action))
    feed.give(acknowledgement(feed.alert))
    assert feed.give(asking(REPEAT, 2, action)) == [(channel, "raised")]
    assert (feed.alert.status, feed.sent[-1].next_step) == ("open", REPEAT)
    assert feed.give(asking(REPEAT, 3, action)) == []
