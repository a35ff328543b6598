"""Loops over events that numpy cannot do quickly, compiled on first use and cached on disk."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from numba import njit

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def kernel(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    compiled: Callable[_Arguments, _Result] = njit(cache=True, nogil=True)(function)
    return compiled
