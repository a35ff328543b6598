import os
import signal
import subprocess
import sys
import time
from functools import partial
from threading import Event, get_native_id

import psutil
import pytest

from hemastream.runtime.embedded import freezes
from hemastream.runtime.embedded.supervisor import supervised
from hemastream.runtime.serving.host import Host
from hemastream.runtime.storage.database import Database
from tests.support.waiting import wait_until

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="uses Linux's signals and thread ids")


def stop_dead():
    os.kill(os.getpid(), signal.SIGSTOP)


def deadlock():
    Event().wait()


def freeze_once_with_the_write_lock(folder, freeze):
    freezes.DEADLOCKED_AFTER_CHECKS = 3
    database = Database(f"sqlite:///{folder / 'toy.db'}")
    first_life = not (folder / "froze").exists()
    if first_life:
        freezes.exit_on_deadlock(Host(database, "labs"))
    with database.write():
        if first_life:
            (folder / "froze").touch()
            freeze()
    (folder / "wrote").touch()
    time.sleep(600)


@pytest.mark.parametrize("freeze", [stop_dead, deadlock])
def test_a_child_that_freezes_holding_the_write_lock_is_replaced(tmp_path, monkeypatch, freeze):
    monkeypatch.setattr(freezes, "FROZEN_AFTER_CHECKS", 3)
    reported, unblocked = [], Event()

    def report_slowly(name):
        reported.append(name)
        unblocked.wait()

    child = partial(freeze_once_with_the_write_lock, tmp_path, freeze)
    with supervised({"flow": child}, report_slowly):
        wait_until((tmp_path / "wrote").exists)
        unblocked.set()
    assert reported == ["flow"]


def test_a_process_that_is_too_busy_to_send_a_pulse_is_left_alone():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            watch, checks = freezes.ProcessWatch(busy.pid), range(2 * freezes.FROZEN_AFTER_CHECKS)
            wait_until(lambda: psutil.Process(busy.pid).cpu_times().user > 0.2)
            assert not any(watch.is_frozen(pulsed=False) for _ in checks)
            busy.send_signal(signal.SIGSTOP)
            wait_until(lambda: psutil.Process(busy.pid).status() == psutil.STATUS_STOPPED)
            assert any(watch.is_frozen(pulsed=False) for _ in checks)
        finally:
            busy.kill()


def test_only_the_holder_of_the_write_lock_is_suspected_and_not_while_it_works(tmp_path):
    url = f"sqlite:///{tmp_path / 'toy.db'}"
    database = Database(url)
    writers = freezes.writers_of(database)
    watch = freezes.ThreadWatch(writers)
    with database.read():
        assert not writers()
    with database.write():
        assert list(writers()) == [get_native_id()]
        for _ in range(freezes.DEADLOCKED_AFTER_CHECKS + 1):
            until = time.thread_time() + 0.002
            while time.thread_time() < until:
                pass
            assert not watch.is_deadlocked()
    assert not writers()
