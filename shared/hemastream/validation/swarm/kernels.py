"""Compiles the swarm's inner loops."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from numba import njit

P = ParamSpec("P")
R = TypeVar("R")


def vectorised(function: Callable[P, R]) -> Callable[P, R]:
    """Sums may be reordered, which lets the processor add eight terms at once."""
    compiled: Callable[P, R] = njit(cache=True, nogil=True, fastmath=True)(function)
    return compiled
