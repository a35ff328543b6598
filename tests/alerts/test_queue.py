"""The order in which a channel is given what waits for it."""

import shutil
from datetime import UTC, datetime

import pytest
from sqlalchemy import DateTime, column, table

from hemastream_schemas.alerts import Notification
from hemastream_services.alert_feed.delivery import queue as deliveries
from hemastream_services.common.resources import Resources
from tests.admissions.ward import PATIENT


def notice(alert_id, reason="raised", action="apl_alert", revision=1):
    return Notification(
        id=f"{alert_id}-{revision}",
        alert_id=alert_id,
        patient=PATIENT,
        channel="webhook",
        reason=reason,
        revision=revision,
        action=action,
        urgent=action != "leukaemia_review" and reason != "retracted",
        escalations=0,
        next_step="",
        at=datetime.now(UTC),
    )


@pytest.fixture(params=["sqlite", "postgresql"])
def resources(request, data_dir):
    on_postgres = request.param == "postgresql"
    url = request.getfixturevalue("postgres").new_database() if on_postgres else None
    return Resources.open("alert-feed", data_dir, url)


def drained(resources, *batches):
    resources.migrate(deliveries.MIGRATIONS)
    sent = []
    with resources.database.write() as connection:
        for batch in batches:
            deliveries.enqueue(connection, batch)
        while waiting := deliveries.next_due(connection, "webhook", datetime.now(UTC)):
            sent.append(waiting.notification.id)
            deliveries.close(connection, sent[-1], datetime.now(UTC))
    return sent


def test_a_first_apl_page_goes_before_everything_else(resources):
    reminders = [notice(f"old{number}", "escalated") for number in range(50)]
    others = [
        notice("review", action="leukaemia_review"),
        notice("coagulation", action="order_coagulation"),
    ]
    sent = drained(resources, reminders, others, [notice("new")])
    assert sent[:3] == ["new-1", "coagulation-1", "review-1"]
    assert len(sent) == 53


def test_only_the_latest_reminder_waits_and_it_keeps_its_place(resources):
    rounds = [[notice("first", "escalated", revision=revision)] for revision in (2, 3, 4)]
    sent = drained(resources, rounds[0], [notice("second", "escalated")], *rounds[1:])
    assert sent == ["first-4", "second-1"]


def test_a_retraction_removes_reminders_and_follows_what_it_retracts(resources):
    story = [
        notice("a"),
        notice("a", "escalated", revision=2),
        notice("a", "retracted", revision=3),
    ]
    assert drained(resources, story) == ["a-1", "a-3"]


def test_what_the_first_release_queued_goes_out_by_priority(resources, tmp_path):
    (first := tmp_path / "first").mkdir()
    shutil.copy(deliveries.MIGRATIONS / "0001_deliveries.py", first)
    resources.migrate(first)
    queued = [
        notice("reminder", "escalated"),
        notice("review", action="leukaemia_review"),
        notice("coagulation", action="order_coagulation"),
        notice("apl"),
    ]
    names = {"id", "channel", "alert_id", "revision", "reason", "urgent"}
    columns = map(column, [*names, "attempts", "notification"])
    old = table("deliveries", *columns, column("due_at", DateTime))
    with resources.database.write() as connection:
        for each in queued:
            row = {"attempts": 0, "notification": each.model_dump_json()}
            row["due_at"] = each.at.replace(tzinfo=None)
            connection.execute(old.insert(), each.model_dump(include=names) | row)
    assert drained(resources) == [each.id for each in reversed(queued)]
