"""What every runner promises, on every database."""

import errno
import multiprocessing
import os

import pytest
from prometheus_client import REGISTRY
from sqlalchemy import func, select, text
from starlette.testclient import TestClient

from hemastream.runtime.serving.probes import Probes
from hemastream.runtime.stages import failure_limits
from hemastream.runtime.stages.states import state_rows
from hemastream.runtime.storage.outbox import Envelope
from hemastream.runtime.storage.tables import log, states
from hemastream_schemas.alerts import EscalationDue
from hemastream_schemas.codec import encode
from tests.runtime.toy import NOON, Seen, Toy, count, result, ring
from tests.support.waiting import wait_until


def test_each_message_is_handled_in_order_of_its_key_and_a_repeat_changes_nothing(toy):
    results = [result(number, patient) for number in range(1, 101) for patient in "ABCDEF"]
    toy.outbox.publish(*results[:300], *results)
    toy.start()

    wait_until(lambda: len(toy.counts()) == len(results))
    assert toy.counts() == {each.id: int(each.id[2:]) for each in results}

    with toy.database.read() as connection:
        assert wait_until(lambda: connection.scalar(select(func.count()).select_from(log)) == 0)


def test_bad_messages_become_dead_letters_with_their_bytes_and_the_rest_carry_on(toy, capsys):
    refused, buggy = result(2, visit="refuse"), result(1, "SECRET", visit="bug")
    newer = encode(result(9)).replace(b'"schema_version":1', b'"schema_version":2')
    toy.outbox.publish(result(1), refused, buggy)
    with toy.outbox.transaction() as transaction:
        transaction.envelopes.extend(
            Envelope("lab.results", "k", value) for value in (b"\xff\x00junk", newer)
        )
    toy.outbox.publish(result(3))
    toy.start()

    wait_until(lambda: len(toy.letters()) == 4 and len(toy.counts()) == 2)
    letters = {letter.payload: letter for letter in toy.letters()}
    assert toy.counts() == {"P-1": 1, "P-3": 2}
    assert letters[encode(refused)].reason == "Refused on purpose."
    assert letters[encode(refused)].subject == refused.key
    assert "KeyError" in letters[encode(buggy)].reason
    assert "Invalid JSON" in letters[b"\xff\x00junk"].reason
    assert "schema_version" in letters[newer].reason
    assert "SECRET" not in "".join(capsys.readouterr())


def test_a_passing_fault_is_retried_and_never_dead_lettered(toy):
    toy.outages.extend(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) for _ in range(2))
    toy.outbox.publish(result(1), result(2, visit="outage"), result(3))
    toy.start()

    wait_until(lambda: len(toy.counts()) == 3)
    assert toy.counts() == {"P-1": 1, "P-2": 2, "P-3": 3}
    assert not toy.outages
    assert not toy.letters()


def test_state_and_timers_survive_a_restart(toy):
    toy.outbox.publish(result(1))
    toy.start()
    wait_until(toy.counts)
    toy.stop()

    toy.outbox.publish(result(2, visit="timer"))
    toy.start()

    assert list(wait_until(lambda: toy.received(EscalationDue))) == ["due-P"]
    assert toy.counts() == {"P-1": 1, "P-2": 2}


def beat_of(host, loop):
    return next(beat for beat in host.heartbeats() if beat.loop == loop)


def test_a_run_of_failures_pauses_only_that_stage_until_someone_resumes_it(toy):
    limit = failure_limits.MAX_FAILURES_IN_A_ROW
    toy.outbox.publish(*(result(1, f"bad-{n}", visit="refuse") for n in range(limit + 5)))

    for _ in range(2):  # A restart must not let another run of them through.
        toy.stop()
        host = toy.start()
        wait_until(lambda host=host: beat_of(host, "counter").paused)
    toy.outbox.publish(ring(Seen(patient=result(1).patient), NOON))
    assert wait_until(lambda: toy.received(EscalationDue))
    wait_until(lambda: len(toy.letters()) >= limit)
    assert len(toy.letters()) == limit
    probes = TestClient(Probes(REGISTRY, ["toy"], host.heartbeats).app())
    for answer in map(probes.get, ("/healthz", "/readyz")):
        assert answer.status_code == 503
        assert "hemastream resume counter" in answer.json()["problems"]["counter"]

    with toy.database.write() as connection:
        failure_limits.forget_failures(connection, "counter")
    assert wait_until(lambda: len(toy.letters()) == limit + 5)


def test_a_paused_stage_carries_on_by_itself_once_the_cause_has_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(failure_limits, "MAX_FAILURES_IN_A_ROW", 0)
    toy = Toy(f"sqlite:///{tmp_path / 'toy.db'}", None, outages=[KeyError()] * 1000)
    toy.outbox.publish(result(1, visit="outage"))
    host = toy.start()
    wait_until(lambda: beat_of(host, "counter").paused)
    toy.outages.clear()

    assert wait_until(toy.counts) == {"P-1": 1}
    wait_until(lambda: not beat_of(host, "counter").problem)
    assert not beat_of(host, "counter").paused
    assert toy.stop() == [0]


def test_a_state_that_another_instance_changed_meanwhile_is_read_again_not_overwritten(
    database_url, monkeypatch
):
    toy, seen = Toy(database_url, None), []

    def count_beside_another_instance(outages, message, state):
        seen.append(state and state.ids)
        if len(seen) == 1:
            theirs = {message.key: Seen(patient=message.patient, ids=("P-0",))}
            with toy.database.write() as connection:
                connection.execute(states.insert(), state_rows("counter", theirs))
        return count(outages, message, state)

    monkeypatch.setattr("tests.runtime.toy.count", count_beside_another_instance)
    toy.outbox.publish(result(1))
    toy.start()
    wait_until(lambda: toy.collected)
    toy.stop()

    assert seen == [None, ("P-0",)]
    assert (len(toy.collected), toy.counts()) == (1, {"P-1": 2})


def with_state(toy, value, due_at=None):
    row = {"stage": "counter", "key": result(1).key, "due_at": due_at, "updated_at": NOON}
    with toy.database.write() as connection:
        connection.execute(states.insert().values(**row, value=text(value)))


@pytest.mark.parametrize("damage", ['\'{"ids": ["P\'', "'{\"ids\": 7}'", "CAST(x'ff00' AS TEXT)"])
def test_a_damaged_state_sets_aside_only_its_patient_until_it_is_removed(tmp_path, damage):
    toy = Toy(f"sqlite:///{tmp_path / 'toy.db'}", None)
    with_state(toy, damage, due_at=NOON)
    toy.outbox.publish(result(1), result(1, "Q", visit="timer"))
    host = toy.start()

    assert list(wait_until(lambda: toy.received(EscalationDue))) == ["due-Q"]
    wait_until(lambda: len(toy.letters()) == 2)  # The result, and the timer.
    assert all("damaged" in each.reason and each.subject == result(1).key for each in toy.letters())
    assert toy.counts() == {"Q-1": 1}
    assert "damaged" in beat_of(host, "counter").problem

    with toy.database.write() as connection:
        connection.execute(states.delete().where(states.c.key == result(1).key))
    toy.outbox.publish(result(1))
    wait_until(lambda: "P-1" in toy.counts() and not beat_of(host, "counter").problem)
    toy.stop()


def test_a_newer_releases_state_makes_the_message_wait(database_url):
    toy = Toy(database_url, None)
    with_state(toy, "'{\"format_version\": 2}'")
    toy.outbox.publish(result(1))
    host = toy.start()

    assert "newer Hemastream" in wait_until(lambda: beat_of(host, "counter").problem)
    assert not toy.letters()
    toy.stop()


def live_until_killed(database_url, kafka):
    failure_limits.MAX_TRIES = 1
    Toy(database_url, kafka).start().wait()


def test_a_message_that_kills_the_process_is_dead_lettered_after_a_few_tries(toy, monkeypatch):
    monkeypatch.setattr(failure_limits, "MAX_TRIES", 1)
    killer = result(2, visit="kill")
    toy.outbox.publish(result(1), killer, result(3))

    for _ in range(
        2
    ):  # The first death makes it take one message at a time, and the second is counted.
        process = multiprocessing.get_context("spawn").Process(
            target=live_until_killed, args=[toy.database_url, toy.kafka], daemon=True
        )
        process.start()
        process.join(90)
        assert process.exitcode == -9
    toy.start()

    [letter] = wait_until(toy.letters)
    assert letter.payload == encode(killer)
    assert "died" in letter.reason
    assert wait_until(lambda: toy.counts().get("P-3")) == 2


def test_nothing_is_published_from_a_transaction_that_fails(toy):
    with pytest.raises(ZeroDivisionError), toy.outbox.transaction([Envelope.around(result(1))]):
        raise ZeroDivisionError

    assert toy.outbox.backlog() == 0
