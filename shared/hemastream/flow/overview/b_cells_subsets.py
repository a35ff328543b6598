"""One tube's B cells in nested subsets, and the normal cells that they are read against."""

from functools import cached_property
from statistics import median

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.overview import b_cells_parameters as parameters
from hemastream.flow.overview.b_cells_clustering import nested_subsets
from hemastream.flow.overview.gated import GatedTube
from hemastream.flow.overview.histograms import Histogram
from hemastream.flow.overview.phenotypes import Reference, middle, read_expression, reference_for
from hemastream_schemas.overview import Expression

KAPPA, LAMBDA, NEITHER, BOTH = range(4)
CHAINS = ("Kappa", "Lambda")
ON_ALL_B_CELLS = ("CD19", "CD20", "CD22", "CD79b", "FMC7", "HLA-DR")
ON_T_CELLS = ("CD3", "CD5", "CD43", "CD45", "CD81")
_QUARTILE_IN_SPREADS = 0.674
_NOT_ON_T_CELLS = (*CHAINS, "CD10", "CD19", "CD20", "CD22", "CD23", "CD79b", "FMC7", "IgM")


class BCells:
    """A subset is a mask over the clusters. Arrays of cells cover the B cells alone."""

    def __init__(self, tube: GatedTube) -> None:
        self.tube = tube
        self.rows = np.flatnonzero(tube.masks["B"])
        self.channels = tube.markers("B")
        self.values = {m: tube.values[c].take(self.rows) for m, c in self.channels.items()}
        self._references: dict[str, Reference] = {}
        features = self._features()
        self._columns = np.stack(list(features.values()))
        self.clusters, self._centres, self.subsets = nested_subsets(self._columns)
        self.levels: dict[str, Floats] = dict(zip(features, self._centres.T, strict=True))
        self.sizes = np.bincount(self.clusters, minlength=len(self._centres))

    def _features(self) -> dict[str, Floats]:
        """Without the light chains, which would part any normal subset into two false clones."""
        features = {}
        for marker, values in self.values.items():
            if marker not in CHAINS:  # differences among negative cells are noise or spillover
                floor = self.reference(marker).negative
                features[marker] = values if marker == "CD45" else np.maximum(values, floor)
        for name in ("FSC", "SSC"):
            if name in self.tube.values:
                scatter = np.maximum(self.tube.values[name].take(self.rows), 0.5)
                features[name] = parameters.SCATTER_WEIGHT * np.log10(scatter)
        return {name: values.astype(np.float32, copy=False) for name, values in features.items()}

    def means(self, subsets: Mask) -> Floats:
        """For one subset or several, the mean of each of `levels`."""
        weights = subsets * self.sizes
        sums = weights @ self._centres
        means: Floats = sums / np.maximum(weights.sum(axis=-1, keepdims=True), 1)
        return means

    def separation(self, some: Mask, others: Mask) -> float:
        """How many standard deviations lie between two groups of cells, along the line between."""
        one, other = (self._columns[:, _thinned(np.flatnonzero(mask))] for mask in (some, others))
        line = one.mean(axis=1) - other.mean(axis=1)
        spread = np.sqrt(((line @ one).var() + (line @ other).var()) / 2)
        return float(line @ line / max(spread, 1e-6))

    @cached_property
    def _lean(self) -> Floats:
        """Each cell's kappa less its lambda, from the emptiest line near the plot's diagonal."""
        kappa, lambda_ = (self.values[c] - np.float32(self.reference(c).negative) for c in CHAINS)
        lean = kappa - lambda_
        lean -= Histogram(lean, np.maximum(kappa, lambda_) > 0.5, -4, 4, 0.1).valley(-0.2, 0.2)
        return lean

    @cached_property
    def chain_contrast(self) -> Floats:
        """By cluster, how much brighter a cell's one chain is than its other."""
        summed = np.bincount(self.clusters, np.abs(self._lean), len(self.sizes))
        contrast: Floats = summed / np.maximum(self.sizes, 1)
        return contrast

    @cached_property
    def chains(self) -> Integers | None:
        """Each cell's light chain, if the tube shows both."""
        if not all(chain in self.values for chain in CHAINS):
            return None
        has_kappa, has_lambda = (self.values[c] > self.reference(c).edge for c in CHAINS)
        margin = np.where(
            has_kappa & has_lambda, parameters.BOTH_CHAINS_WITHIN, parameters.DIAGONAL
        )
        chains = np.where(has_kappa | has_lambda, BOTH, NEITHER)
        chains[has_kappa & (self._lean > margin)] = KAPPA
        chains[has_lambda & (self._lean < -margin)] = LAMBDA
        return chains

    @cached_property
    def chain_counts(self) -> Integers:
        """By cluster and light chain. All are zero if the tube has no light chains."""
        pairs = np.empty(0, int) if self.chains is None else 4 * self.clusters + self.chains
        return np.bincount(pairs, minlength=4 * len(self.sizes)).reshape(-1, 4)

    @cached_property
    def _other_lymphocytes(self) -> Integers:
        masks = self.tube.masks
        others = np.flatnonzero(masks.get("T", masks["lymphocytes"] & ~masks["B"]))
        return others[:: len(others) // 256 + 1]

    def on_t_cells(self, channel: str) -> float | None:
        """Without a T-cell marker, most of the other lymphocytes are T cells all the same."""
        others = self._other_lymphocytes
        if len(others) < parameters.FEWEST_CELLS:
            return None
        values = self.tube.values[channel].take(others)
        if channel == "CD5":  # NK cells lack it, and may outnumber the T cells.
            stained = values[values > self.tube.backgrounds[channel].cutoff]
            values = stained if len(stained) >= parameters.FEWEST_CELLS else values
        return middle(values)

    def reference(self, marker: str) -> Reference:
        if marker not in self._references:
            self._references[marker] = self._reference(marker)
        return self._references[marker]

    def _reference(self, marker: str) -> Reference:
        channel = self.channels[marker]
        negative, spread = self._negative_cells(marker)
        control = self.on_t_cells(channel) if marker in ON_T_CELLS else None
        if marker == "CD45" and control is None:
            control = middle(self.values[marker])
        if control is None or marker in ("CD3", "CD45"):
            return reference_for(marker, negative, spread, control)
        # A tube may hold no lymphocyte without the marker, and its lowest peak is then stained.
        negative = min(negative, control - parameters.T_CELL_HEIGHT)
        usual = control if marker == "CD81" else control - parameters.BELOW_T_CELLS
        return reference_for(marker, negative, spread, control, usual)

    def _negative_cells(self, marker: str) -> tuple[float, float]:
        """Their level and spread. A large, dim clone must not pass for its own background."""
        channel, tube = self.channels[marker], self.tube
        level, spread, cutoff = tube.backgrounds[channel]
        if marker in _NOT_ON_T_CELLS:
            others = np.sort(tube.values[channel].take(self._other_lymphocytes))
            others = others if channel == marker else others[others < cutoff]
            if len(others) >= parameters.FEWEST_CELLS and others[0] == others[len(others) // 2]:
                # Too much compensation put the T cells off the scale. NK cells may still be on it.
                others = self._unnamed_lymphocytes(channel)
            if len(others) >= parameters.FEWEST_CELLS:
                low, level, high = (float(others[len(others) * n // 4]) for n in (1, 2, 3))
                spread = min(level - low, high - level) / _QUARTILE_IN_SPREADS
        elif marker == "CD5" and len(self._granulocytes) >= parameters.FEWEST_CELLS:
            level = min(level, middle(tube.values[channel].take(self._granulocytes)))
        elif marker == "CD38":  # most lymphocytes have some, so the other channels stand in
            levels, spreads, _ = map(median, zip(*tube.backgrounds.values(), strict=True))
            level, spread = min(level, levels + spreads), min(spread, spreads)
        return level, spread

    def _unnamed_lymphocytes(self, channel: str) -> Floats:
        masks = self.tube.masks
        unnamed = masks["lymphocytes"] & ~(masks["B"] | masks.get("T", masks["B"]))
        return np.sort(self.tube.values[channel].take(_thinned(np.flatnonzero(unnamed))))

    @cached_property
    def _granulocytes(self) -> Integers:
        return _thinned(np.flatnonzero(self.tube.masks.get("granulocytes", ())))

    def phenotype(self, cells: Mask, normal: Mask) -> dict[str, Expression]:
        """Dim and bright are judged by the normal B cells, where enough of them are left."""
        own, others = (_thinned(np.flatnonzero(mask)) for mask in (cells, normal))
        expressions = {}
        for marker, values in self.values.items():
            reference, peers = self.reference(marker), others
            if marker in CHAINS and self.chains is not None:
                peers = others[self.chains[others] == CHAINS.index(marker)]
            if marker in ON_ALL_B_CELLS + CHAINS and len(peers) >= parameters.FEWEST_CELLS:
                usual = middle(values.take(peers))
                reference = reference.with_usual(usual) if usual > reference.edge else reference
            expressions[marker] = read_expression(
                marker, self.tube.name, values.take(own), reference
            )
        return expressions

    @cached_property
    def large_from(self) -> float:
        """The side scatter above which cells are too large or granular for lymphocytes."""
        return parameters.LARGE_CELLS * (self.on_t_cells("SSC") or 1)

    def are_large(self, cells: Mask) -> bool:
        if "SSC" not in self.tube.values:
            return False
        side = middle(self.tube.values["SSC"].take(self.rows[cells]))
        return side > self.large_from

    def in_tube(self, cells: Mask) -> Mask:
        mask = np.zeros(len(self.tube), bool)
        mask[self.rows[cells]] = True
        return mask


def _thinned(rows: Integers) -> Integers:
    return rows[:: len(rows) // 500 + 1]
