"""Shares a command's work among the cores, with processes that inherit what it has loaded."""

import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_inherited: Callable[[int], Any]


def forked_map(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """As `map`, on every core under Linux. Only the results are pickled.

    It forks, so it is for commands and not for a service that has threads.
    """
    workers = min(len(os.sched_getaffinity(0)), len(items)) if sys.platform == "linux" else 1
    if workers <= 1:
        yield from map(work, items)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    start = (lambda number: work(items[number]),)
    pool = ProcessPoolExecutor(workers, get_context("fork"), _inherit, start)
    try:
        yield from pool.map(_run, range(len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def collect_garbage_less_often() -> None:
    """Walking the loaded libraries again and again took a fifth of a backlog's time."""
    gc.freeze()
    gc.set_threshold(50_000)


def _inherit(work: Callable[[int], Any]) -> None:
    global _inherited
    _inherited = work
    collect_garbage_less_often()


def _run(number: int) -> Any:
    return _inherited(number)
