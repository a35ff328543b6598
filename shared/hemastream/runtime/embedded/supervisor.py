"""Keeps child processes running, and takes them with it however it ends."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from threading import Event, Thread

import structlog

from hemastream.runtime.host import HALTED, SHUTDOWN_SECONDS

RESTART_SECONDS = 1.0
RESTART_AFTER_HALT_SECONDS = 30.0

log = structlog.get_logger()


@contextmanager
def supervised(children: Mapping[str, Callable[[], None]]) -> Iterator[None]:
    stopping = Event()
    supervisor = Thread(target=_supervise, args=[children, stopping], name="supervisor")
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()


def _supervise(children: Mapping[str, Callable[[], None]], stopping: Event) -> None:
    processes = {name: _spawn(name, child) for name, child in children.items()}
    restart_at: dict[str, float] = {}
    try:
        while not stopping.wait(0.2):
            for name, process in processes.items():
                if process.is_alive():
                    continue
                if name not in restart_at:
                    log.error("process ended; restarting", process=name, code=process.exitcode)
                    halted = process.exitcode == HALTED
                    delay = RESTART_AFTER_HALT_SECONDS if halted else RESTART_SECONDS
                    restart_at[name] = time.monotonic() + delay
                elif time.monotonic() >= restart_at[name]:
                    del restart_at[name]
                    processes[name] = _spawn(name, children[name])
    finally:
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            process.join(SHUTDOWN_SECONDS + 2)
            process.kill()


def _spawn(name: str, child: Callable[[], None]) -> BaseProcess:
    process = multiprocessing.get_context("spawn").Process(target=_live, args=[child], name=name)
    process.start()
    return process


def _live(child: Callable[[], None]) -> None:
    Thread(target=_die_with_parent, daemon=True).start()
    child()


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
