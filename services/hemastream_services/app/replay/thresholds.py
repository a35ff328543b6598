"""Replays patients at several thresholds, without doing twice what two of them have in common.

A threshold acts only through the rules. As long as each rule answers a patient's values alike at
two thresholds, so do the stages, and one replay stands for both.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hemastream.labs.values import as_matrix
from hemastream_services.app.replay.stages import Progress, Stages


class _Branch(NamedTuple):
    start: Progress
    thresholds: list[int]
    """Those that have agreed so far, by rising number. It is replayed at the first."""


def replay_at_each(stages: Sequence[Stages], patients: Iterable[Progress]) -> list[list[Progress]]:
    """For each threshold's stages, how every patient ends."""
    ends: list[list[Progress]] = [[] for _ in stages]
    waiting: list[list[_Branch]] = [[] for _ in stages]
    waiting[0] = [_Branch(each, list(range(len(stages)))) for each in patients]
    models = [each.model for each in stages]
    for leader, branches in zip(stages, waiting, strict=True):
        if not branches:
            continue
        replays = leader.replay(branch.start for branch in branches)
        assessed = as_matrix(values for each in replays for values in each.assessed)
        disagreements = [each.tolist() for each in leader.model.disagreements(assessed, models)]
        last_row = 0
        for branch, replayed in zip(branches, replays, strict=True):
            first_row, last_row = last_row, last_row + len(replayed.assessed)
            parting: dict[int, list[int]] = defaultdict(list)
            for threshold in branch.thresholds:
                if True in (own := disagreements[threshold][first_row:last_row]):
                    parting[own.index(True)].append(threshold)
                else:
                    ends[threshold].append(replayed.end)
            for row, together in parting.items():
                waiting[together[0]].append(_Branch(replayed.asked_after[row], together))
    return ends
