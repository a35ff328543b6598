"""ALPODS: trees over pooled events, split by the Simpson index at Bayes thresholds.

A tree is complete and stored level by level: node i has children 2i + 1 and 2i + 2. A node that
does not split has the threshold 255, so all its events go to the left.
"""

from collections.abc import Sequence

import numpy as np

from hemastream.arrays import Floats, Integers, Levels, Mask, Stored
from hemastream.flow.committee import parameters as params
from hemastream.flow.kernels import kernel
from hemastream.flow.preparation.events import TOP, Box, Events
from hemastream_schemas.base import Record

LEAVES = 2**params.TREE_DEPTH
NODES = 2 * LEAVES - 1
PARENTS = np.maximum(np.arange(NODES) - 1, 0) // 2

_BINS = 256 // params.BIN_WIDTH
_gaps = np.subtract.outer(np.arange(_BINS), np.arange(_BINS))
_SMOOTHING = np.exp(-0.5 * (_gaps / 1.5) ** 2).astype(np.float32)
_AT_OR_BELOW = (_gaps <= 0).astype(np.float32)


class Trees(Record):
    """One row for each tree, one column for each inner node."""

    markers: Stored
    thresholds: Stored

    @classmethod
    def grow(cls, events: Events, contrasts: Sequence[Integers]) -> "Trees":
        """A tree for each contrast, which gives each case a group from 0, or -1 to leave it out."""
        grown = [_grow(*_pool(events, groups)) for groups in contrasts]
        markers, thresholds = np.array(grown, np.uint8).transpose(1, 0, 2)
        return cls(markers=markers, thresholds=thresholds)

    def sort(self, events: Events) -> tuple[Levels, Floats]:
        """Each event's leaf (tree, event), and each node's share of the tube (case, tree, node)."""
        return _sort(events.levels, events.weights, events.starts, self.markers, self.thresholds)

    def box(self, tree: int, node: int) -> Box:
        """The path to a node, merged into one interval for each marker."""
        if node == 0:
            return Box()
        parent = PARENTS[node]
        threshold = int(self.thresholds[tree, parent])
        side = (0, threshold) if node % 2 else (threshold + 1, TOP)
        return self.box(tree, parent).narrowed(int(self.markers[tree, parent]), *side)

    def reachable(self, absent: Sequence[int]) -> Mask:
        """By tree and node: whether the path to it reads none of the absent markers."""
        blind = np.isin(self.markers, absent) & (self.thresholds < TOP)
        reached = np.ones((len(blind), NODES), bool)
        for depth in range(1, params.TREE_DEPTH + 1):
            row = slice(2**depth - 1, 2 ** (depth + 1) - 1)
            reached[:, row] = reached[:, PARENTS[row]] & ~blind[:, PARENTS[row]]
        return reached

    @property
    def distinct(self) -> Mask:
        """By tree and node: whether a real split made it."""
        made = self.thresholds[:, PARENTS] < TOP
        made[:, 0] = False
        return made


def _pool(events: Events, groups: Integers) -> tuple[Levels, Floats, Integers]:
    """Every group weighs the same, and so does every case within its group."""
    taking_part = groups >= 0
    pool = events.thinned(max(params.POOLED_EVENTS // taking_part.sum(), 32), taking_part)
    sizes = np.bincount(groups[taking_part])
    per_case = 1 / (sizes[groups] * len(sizes) * np.maximum(pool.totals(), 1e-9))
    return pool.levels, pool.weights * pool.each(per_case), pool.each(groups)


def _grow(levels: Levels, weights: Floats, groups: Integers) -> tuple[Levels, Levels]:
    markers = np.zeros(LEAVES - 1, np.uint8)
    thresholds = np.full(LEAVES - 1, TOP, np.uint8)
    nodes = np.zeros(len(levels), np.intp)
    for depth in range(params.TREE_DEPTH if len(levels) else 0):
        row = slice(2**depth - 1, 2 ** (depth + 1) - 1)
        shape = (groups.max() + 1, 2**depth, levels.shape[1], _BINS)
        histograms = np.zeros(shape, np.float32)
        _descend_and_count(levels, weights, groups, nodes, markers, thresholds, histograms)
        markers[row], thresholds[row] = _best_splits(histograms)
    return markers, thresholds


def _best_splits(histograms: Floats) -> tuple[Integers, Integers]:
    """From histograms by group, node, marker and bin: each node's marker and threshold."""

    def times(matrix: Floats) -> Floats:
        return (histograms.reshape(-1, _BINS) @ matrix).reshape(histograms.shape)

    left = times(_AT_OR_BELOW)
    total = left[..., -1:] + np.float32(1e-12)
    right = total - left
    left_size, right_size, size = left.sum(axis=0), right.sum(axis=0), total.sum(axis=0)
    simpson = (left**2).sum(axis=0) / (left_size + 1e-9)
    simpson += (right**2).sum(axis=0) / (right_size + 1e-9)

    # Bayes' rule cuts where the likeliest group changes. Smoothing blurs that place by a bin.
    density = times(_SMOOTHING) / total
    likeliest = density == density.max(axis=0)
    changes = (likeliest[..., :-1] != likeliest[..., 1:]).any(axis=0)
    allowed = np.zeros(simpson.shape, bool)
    allowed[..., :-1] = changes
    allowed &= np.minimum(left_size, right_size) >= params.SMALLEST_NODE
    allowed &= total.max(axis=0) < params.PURE_NODE * size

    scores = (simpson * allowed).reshape(len(simpson), -1)
    markers, bins = np.divmod(scores.argmax(axis=1), _BINS)
    return markers, np.where(scores.any(axis=1), (bins + 1) * params.BIN_WIDTH - 1, TOP)


@kernel
def _descend_and_count(
    levels: Levels,
    weights: Floats,
    groups: Integers,
    nodes: Integers,
    markers: Levels,
    thresholds: Levels,
    histograms: Floats,
) -> None:
    first = histograms.shape[1] - 1
    for event in range(len(levels)):
        node = nodes[event]
        if first:
            node = 2 * node + 1 + (levels[event, markers[node]] > thresholds[node])
            nodes[event] = node
        counts, weight = histograms[groups[event], node - first], np.float32(weights[event])
        for marker in range(levels.shape[1]):
            counts[marker, np.uint8(levels[event, marker] // params.BIN_WIDTH)] += weight


@kernel
def _sort(
    levels: Levels, weights: Floats, starts: Integers, markers: Levels, thresholds: Levels
) -> tuple[Levels, Floats]:
    nodes = np.zeros((len(markers), len(levels)), np.uint8)
    shares = np.zeros((len(starts) - 1, len(markers), NODES))
    for case in range(len(starts) - 1):
        rows = slice(starts[case], starts[case + 1])
        own_levels, own_weights = levels[rows], weights[rows]
        for tree in range(len(markers)):
            at, marker, threshold = nodes[tree, rows], markers[tree], thresholds[tree]
            # A step at a time for all events, so that no event waits for its previous step.
            for _ in range(params.TREE_DEPTH):
                for event in range(len(at)):
                    node = at[event]
                    at[event] = 2 * node + 1 + (own_levels[event, marker[node]] > threshold[node])
            of_nodes = shares[case, tree]
            for event in range(len(at)):
                of_nodes[at[event]] += own_weights[event]
                at[event] -= LEAVES - 1
            for inner in range(LEAVES - 2, -1, -1):
                of_nodes[inner] = of_nodes[2 * inner + 1] + of_nodes[2 * inner + 2]
    return nodes, shares
