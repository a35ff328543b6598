"""All that training and scoring need of a case. It owes nothing to any label."""

from dataclasses import dataclass

from hemastream.arrays import Floats, Levels
from hemastream.flow.preparation.acquisition import Acquisition


@dataclass(frozen=True)
class TubeSummary:
    levels: Levels
    """A sample of the events: one row each, one column for each of the tube's markers."""
    weights: Floats
    """The share of the tube's events that each row stands for."""
    acquisition: Acquisition
    absent: tuple[int, ...] = ()
    """The columns of markers that the file lacks. They hold zeros, which nothing may judge."""


@dataclass(frozen=True)
class CaseSummary:
    tubes: dict[str, TubeSummary]
