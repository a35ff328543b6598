"""Restarts child processes that die or freeze, and ends them when their parent ends."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import Event, Thread

import structlog

from hemastream.runtime.embedded.freezes import CHECK_SECONDS, ProcessWatch
from hemastream.runtime.process.logs import describe_safely
from hemastream.runtime.process.loops import WakeSignal
from hemastream.runtime.serving.host import HALTED, SHUTDOWN_SECONDS

RESTART_SECONDS = 1.0
RESTART_AFTER_HALT_SECONDS = 30.0

log = structlog.get_logger()


@contextmanager
def supervised(
    children: Mapping[str, Callable[[], None]], on_death: Callable[[str], None]
) -> Iterator[None]:
    stopping = Event()
    threads = [
        Thread(target=_keep_alive, args=[name, child, on_death, stopping], name=name)
        for name, child in children.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def _keep_alive(
    name: str, child: Callable[[], None], on_death: Callable[[str], None], stopping: Event
) -> None:
    while not stopping.is_set():
        code = None
        try:
            code = _run_once(name, child, stopping)
            # Ctrl-C reaches the children too, and they may end before we hear of it.
            if code not in (0, HALTED) and not stopping.wait(0.1):
                log.error("process died; restarting", process=name, code=code)
                # It may wait for a lock that another frozen child holds.
                Thread(target=on_death, args=[name], daemon=True).start()
        except Exception as error:
            log.error("supervision failed; retrying", process=name, error=describe_safely(error))
        stopping.wait(RESTART_AFTER_HALT_SECONDS if code == HALTED else RESTART_SECONDS)


def _run_once(name: str, child: Callable[[], None], stopping: Event) -> int | None:
    pulse = WakeSignal()
    spawn = multiprocessing.get_context("spawn")
    process = spawn.Process(target=_run_child, args=[child, pulse], name=name)
    process.start()
    assert process.pid
    watch = ProcessWatch(process.pid)
    while process.is_alive() and not stopping.wait(CHECK_SECONDS):
        if watch.is_frozen(pulsed=pulse.wait(0)):
            log.error("process frozen; killing it", process=name)
            process.kill()
            break
    process.terminate()
    process.join(SHUTDOWN_SECONDS + 2)
    process.kill()
    pulse.close()
    return process.exitcode


def _run_child(child: Callable[[], None], pulse: WakeSignal) -> None:
    Thread(target=_pulse_while_parent_lives, args=[pulse], daemon=True).start()
    child()


def _pulse_while_parent_lives(pulse: WakeSignal) -> None:
    parent = multiprocessing.parent_process()
    assert parent
    while parent.is_alive():
        pulse.notify()
        parent.join(CHECK_SECONDS)
    os._exit(1)
