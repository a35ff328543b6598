from contextlib import contextmanager
from itertools import islice

import httpx
import pytest

from hemastream_services.console.store.access import users
from hemastream_services.console.web import live_updates as stream
from tests.console.messages import alert, letter, report
from tests.support.live_events import live_events


@pytest.fixture
def site(site_on_each_database):
    return site_on_each_database


@contextmanager
def listening(site, url, **headers):
    headers["authorization"] = f"Bearer {site.secret('reader', 'token')}"
    with (
        httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client,
        live_events(client) as events,
    ):
        yield events


def test_every_instance_is_told_of_every_change_and_of_no_patient(site, monkeypatch):
    monkeypatch.setattr(stream, "PING_SECONDS", 1000)  # A ping would also find the changes.
    site.store(alert("before"))
    with (
        site.serving() as one,
        site.serving() as other,
        listening(site, one) as first,
        listening(site, other) as second,
    ):
        site.store(alert(), report(), letter(report()))
        for events in (first, second):
            assert [data for _, _, data in islice(events, 3)] == [
                {"kind": "alert", "id": alert().alert_id},
                {"kind": "report", "id": report().key},
                {"kind": "dead_letter", "id": letter(report()).id},
            ]


def test_a_stream_resumed_on_another_instance_misses_nothing(site):
    with site.serving() as url, listening(site, url) as events:
        site.store(alert("seen"))
        last_id, _, _ = next(events)
    missed = [alert(f"P{number}") for number in range(stream.CHANGES_PER_READ + 20)]
    site.store(*missed)
    with site.serving() as url, listening(site, url, **{"last-event-id": last_id}) as events:
        told = {data["id"] for _, _, data in islice(events, len(missed))}
    assert told == {each.alert_id for each in missed}


def test_a_stream_ends_when_its_token_is_revoked(site, monkeypatch):
    monkeypatch.setattr(stream, "PING_SECONDS", 0.05)
    with site.serving() as url, listening(site, url) as events:
        site.write(users.revoke_all, users.User("reader", "reader"), "admin")
        assert list(events) == []
