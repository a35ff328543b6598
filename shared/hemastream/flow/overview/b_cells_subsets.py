"""One tube's B cells in nested subsets, and the normal cells that they are read against."""

from functools import cached_property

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
                floor = self.tube.backgrounds[self.channels[marker]].level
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
    def chains(self) -> Integers | None:
        """Each cell's light chain, if the tube shows both."""
        if not all(chain in self.values for chain in CHAINS):
            return None
        kappa, lambda_ = (self.values[chain] for chain in CHAINS)
        backgrounds = [self.tube.backgrounds[self.channels[chain]] for chain in CHAINS]
        has_kappa, has_lambda = (self.values[c] > self.reference(c).edge for c in CHAINS)
        stained = has_kappa | has_lambda
        lean = kappa - lambda_ - np.float32(backgrounds[0].level - backgrounds[1].level)
        lean -= Histogram(lean, stained, -4, 4, 0.1).valley(-0.3, 0.3)
        chains = np.where(stained, BOTH, NEITHER)
        chains[has_kappa & (lean > parameters.DIAGONAL)] = KAPPA
        chains[has_lambda & (lean < -parameters.DIAGONAL)] = LAMBDA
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
        return middle(self.tube.values[channel].take(others))

    def reference(self, marker: str) -> Reference:
        if marker not in self._references:
            self._references[marker] = self._reference(marker)
        return self._references[marker]

    def _reference(self, marker: str) -> Reference:
        channel = self.channels[marker]
        negative, spread, _ = self.tube.backgrounds[channel]
        control = self.on_t_cells(channel) if marker in ON_T_CELLS else None
        if marker == "CD45" and control is None:
            control = middle(self.values[marker])
        if control is None or marker in ("CD3", "CD45"):
            return reference_for(marker, negative, spread, control)
        # A tube may hold no lymphocyte without the marker, and its lowest peak is then stained.
        negative = min(negative, control - 1.3)
        usual = control if marker == "CD81" else control - parameters.BELOW_T_CELLS
        return reference_for(marker, negative, spread, control, usual)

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
                reference = reference._replace(usual=usual) if usual > reference.edge else reference
            expressions[marker] = read_expression(
                marker, self.tube.name, values.take(own), reference
            )
        return expressions

    def are_large(self, cells: Mask) -> bool:
        if "SSC" not in self.tube.values:
            return False
        side = middle(self.tube.values["SSC"].take(self.rows[cells]))
        return side > parameters.LARGE_CELLS * (self.on_t_cells("SSC") or 1)

    def in_tube(self, cells: Mask) -> Mask:
        mask = np.zeros(len(self.tube), bool)
        mask[self.rows[cells]] = True
        return mask


def _thinned(rows: Integers) -> Integers:
    return rows[:: len(rows) // 500 + 1]
