"""Finds the training labels that the out-of-fold opinions contradict."""

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.combiner.pooling import call


def contradicted(
    probabilities: Floats, classes: Integers, below: float = params.SUSPECT_BELOW
) -> Mask:
    """The cases whose label has almost no probability."""
    found: Mask = probabilities[np.arange(len(classes)), classes] < below
    return found


def excusable(suspect: Mask, probabilities: Floats, classes: Integers) -> Mask:
    """The suspects that are few and scattered enough to be slips in the archive.

    Many of them, in all, in one class or of one confusion, may as well be the committee's own
    errors. Then none of that group is excused, and they all count against trust.
    """
    if len(classes) < params.CONFIDENT_CALLS or suspect.mean() > params.EXCUSED_OF_ALL:
        return np.zeros_like(suspect)
    calls, count = call(probabilities), probabilities.shape[1]
    confusions = np.zeros((count, count))
    np.add.at(confusions, (classes[suspect], calls[suspect]), 1)
    shares = confusions[classes] / np.bincount(classes)[classes, None]
    scattered = shares[np.arange(len(classes)), calls] <= params.EXCUSED_OF_CONFUSION
    excused: Mask = suspect & scattered & (shares.sum(axis=1) <= params.EXCUSED_OF_CLASS)
    missed = excused & (calls == 0)
    return excused if _slips_explain(missed, excused & ~missed, classes) else excused & ~missed


def _slips_explain(missed: Mask, others: Mask, classes: Integers) -> bool:
    """Whether the diseases called normal are no more than the archive's other slips predict.

    A clone too small to see looks just like a wrong label, and excusing it would make normal
    calls too sure. Slips befall every class, so the other suspects show how common they are.
    """
    predicted = others.sum() * np.sum(classes == 0) / np.sum(classes > 0)
    shown = others.sum() >= params.FEWEST_SLIPS
    return bool(shown and missed.sum() <= params.MISSED_PER_SLIP * predicted)
