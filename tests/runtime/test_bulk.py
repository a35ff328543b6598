from contextlib import contextmanager, nullcontext
from functools import partial

from hemastream.runtime.embedded.runner import counting_unread
from hemastream.runtime.kafka.backlog import counting_backlog
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.stages.bulk import Pacer, Room, held, send_in_batches
from tests.runtime.toy import ROUTES, Toy, result
from tests.support.waiting import wait_until

WINDOW = 50


def test_a_live_result_has_at_most_a_window_of_old_ones_before_it(toy):
    send_in_batches(toy.outbox, (result(n) for n in range(200)), live=0)
    toy.start().stopping.set()  # The stages exist, but are making no progress.
    toy.stop()
    counting = (
        partial(counting_backlog, toy.kafka, toy.outbox, ROUTES)
        if toy.kafka
        else partial(counting_unread, toy.database, ROUTES)
    )
    checks = []

    @contextmanager
    def counting_checks():
        with counting() as waiting:
            yield lambda: checks.append(1) or waiting()

    pacer = Pacer(toy.outbox, counting_checks, WINDOW)
    loop = Loop("bulk")
    thread = loop.start(pacer.run)
    wait_until(lambda: len(checks) > 3)
    assert held(toy.outbox) == 200 - WINDOW

    toy.outbox.publish(result("live"))
    toy.start()
    wait_until(lambda: len(toy.counts()) == 201)
    loop.stopping.set()
    thread.join()

    in_order = sorted(toy.counts(), key=toy.counts().get)
    assert in_order.pop(WINDOW) == "P-live"
    assert in_order == [f"P-{n}" for n in range(200)]


def test_only_the_room_that_held_messages_leave_is_offered_to_files(tmp_path):
    outbox, room = Toy(f"sqlite:///{tmp_path / 'toy.db'}", None).outbox, Room(wanted=True)
    send_in_batches(outbox, (result(n) for n in range(20)), live=0)
    loop = Loop("bulk")
    thread = loop.start(Pacer(outbox, lambda: nullcontext(outbox.backlog), WINDOW, room).run)

    wait_until(lambda: room.messages)
    assert (room.messages, held(outbox)) == (WINDOW - 20, 0)

    room.wanted = False
    wait_until(lambda: not room.messages)
    loop.stopping.set()
    thread.join()
