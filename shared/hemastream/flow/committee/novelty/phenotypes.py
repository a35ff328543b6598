"""Notices abnormal cells that are unlike the class they were given."""

from collections.abc import Mapping

import numpy as np

from hemastream.arrays import Floats, Integers, Mask, Stored
from hemastream.flow.committee import parameters as params
from hemastream.flow.preparation.panel import Panel
from hemastream_schemas.base import Record


class ClassPhenotypes(Record):
    """Where each abnormal class's surplus cells lie, on every marker of every tube."""

    columns: Stored
    centres: Stored
    spreads: Stored
    limit: float

    @classmethod
    def learn(
        cls, surplus: Floats, classes: Integers, widths: Mapping[str, int]
    ) -> "ClassPhenotypes":
        sizes = np.cumsum(list(widths.values())) - 1
        columns = np.delete(np.arange(surplus.shape[1]), sizes)
        levels, subtypes = surplus[:, columns][classes > 0], classes[classes > 0] - 1
        members = np.eye(subtypes.max() + 1)[subtypes].T
        counts = members.sum(axis=1, keepdims=True)
        # Every class borrows a little from the others, so none of its figures is one patient's.
        centres = (members @ levels + 0.25 * levels.mean(axis=0)) / (counts + 0.25)
        squares = (levels - centres[subtypes]) ** 2
        variances = (members @ squares + params.CLASS_BORROWED_CASES * squares.mean(axis=0)) / (
            counts - 1 + params.CLASS_BORROWED_CASES
        )
        spreads = np.sqrt(variances + params.CLASS_SMALLEST_SD**2)
        # A case lies nearer to a centre that it helped to make than a new one would.
        optimism = (counts[subtypes, 0] + 1) / np.maximum(counts[subtypes, 0] - 1, 1)
        distances = (squares / spreads[subtypes] ** 2).mean(axis=1) * optimism
        limit = max(float(np.quantile(distances, params.CLASS_QUANTILE)), 2.0)
        return cls(columns=columns, centres=centres, spreads=spreads, limit=limit)

    def unlike_class(
        self, panel: Panel, surplus: Floats, label: int, known: Mask | None = None
    ) -> tuple[str, ...]:
        """If a case is unlike its class, the markers most at odds with it, of those `known`."""
        squares = ((surplus[self.columns] - self.centres[label - 1]) / self.spreads[label - 1]) ** 2
        if known is not None:
            squares *= known / (known.mean() or 1)
        worst = np.argsort(-squares)[: 3 if squares.mean() > self.limit else 0]
        markers = [marker for tube in panel.tubes for marker in tube.markers]
        return tuple(dict.fromkeys(markers[i] for i in worst if squares[i] >= squares.max() / 2))
