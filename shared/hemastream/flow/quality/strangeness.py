"""Tile mining: how far a tube's tile shares are from those of the laboratory's usual tubes.

Only events outside the parent gate count. They are the patient's healthy cells, so a clone changes
little, while a fault in staining or acquisition reaches them all.
"""

from collections.abc import Sequence

import numpy as np

from hemastream.arrays import Floats, Integers, Mask, Stored
from hemastream.flow.preparation.events import Events
from hemastream.flow.quality import limits
from hemastream.flow.quality.tiles import marker_pairs, pairs_without, tile_shares
from hemastream_schemas.base import Record


class TileModel(Record):
    """The usual profile, and the patterns along which people and days ordinarily differ."""

    centre: Stored
    patterns: Stored
    shrinkage: Stored
    noise: float

    @classmethod
    def learn(cls, profiles: Floats) -> "TileModel":
        centre = profiles.mean(axis=0)
        deviations = (profiles - centre) / np.sqrt(len(profiles))
        variances, mixtures = np.linalg.eigh(deviations @ deviations.T)
        count = min(limits.MOST_PATTERNS, len(profiles) // 4)
        kept = np.argsort(-variances)[:count]
        leading = variances[kept].clip(min=1e-9)
        noise = max(variances.sum() - leading.sum(), 0) / len(centre) + limits.TILE_NOISE**2
        return cls(
            centre=centre,
            patterns=(mixtures[:, kept] / np.sqrt(leading)).T @ deviations,
            shrinkage=1 - np.sqrt(noise / (leading + noise)),
            noise=np.sqrt(noise),
        )

    def squared_errors(self, profiles: Floats) -> Floats:
        """For each tile, in units of its usual spread once the patterns are allowed for."""
        deviations = profiles - self.centre
        ordinary = (deviations @ self.patterns.T * self.shrinkage) @ self.patterns
        squares: Floats = np.square((deviations - ordinary) / self.noise)
        return squares

    def completed(self, profile: Floats, known: Mask) -> Floats:
        """The profile, with the likeliest shares in the tiles that are not known."""
        seen = self.patterns[:, known]
        ratios = 1 / (1 / (1 - self.shrinkage) ** 2 - 1 + 1e-9)  # Of noise to each pattern.
        amounts = np.linalg.solve(
            seen @ seen.T + np.diag(ratios), seen @ (profile - self.centre)[known]
        )
        return np.where(known, profile, self.centre + amounts @ self.patterns)


class TileMining(Record):
    model: TileModel
    limit: float

    @classmethod
    def learn(cls, tubes: Sequence[Events]) -> "TileMining":
        """Each tube's gains are jittered, so that an ordinary change of gain is not strange."""
        rng = np.random.default_rng(0)
        shifts = rng.normal(0, limits.GAIN_IN_LEVELS, (len(tubes), tubes[0].levels.shape[1]))
        profiles = np.array([_profile(*pair) for pair in zip(tubes, shifts, strict=True)])
        reliability = np.array([[_reliability(tube)] for tube in tubes])
        distances = np.square(profiles - np.median(profiles, axis=0)).sum(axis=1)
        typical = distances <= np.quantile(distances, limits.TYPICAL)
        folds = np.arange(len(tubes)) % limits.FOLDS
        squares = np.zeros_like(profiles)
        for fold in range(limits.FOLDS):
            model = TileModel.learn(profiles[typical & (folds != fold)])
            squares[folds == fold] = model.squared_errors(profiles[folds == fold])
        limit = limits.upper_limit(_strangeness(squares * reliability), limits.STRANGENESS_CHANCE)
        return cls(model=TileModel.learn(profiles[typical]), limit=limit)

    def judge(self, tube: Events, absent: tuple[int, ...] = ()) -> tuple[float, Integers]:
        """The strangeness, and the columns of the markers that contribute most."""
        profile, reliability = _profile(tube), _reliability(tube)
        if absent:
            known = pairs_without(tube.levels.shape[1], absent).repeat(limits.TILES_PER_SIDE**2)
            squares = self.model.squared_errors(self.model.completed(profile, known))
            squares *= reliability * known / known.mean()
        else:
            squares = self.model.squared_errors(profile) * reliability
        pairs = marker_pairs(tube.levels.shape[1])
        by_marker = np.bincount(pairs.ravel(), squares.reshape(len(pairs), -1).sum(1).repeat(2))
        worst = np.argsort(-by_marker, kind="stable")[:3]
        return float(_strangeness(squares)), worst[by_marker[worst] >= 0.7 * by_marker.max()]


def _profile(tube: Events, shifts: Floats | None = None) -> Floats:
    shares = tile_shares(tube.levels, tube.weights, limits.TILES_PER_SIDE, shifts)
    return np.sqrt(shares.ravel() / max(tube.weights.sum(), 1e-9), dtype=float)


def _reliability(tube: Events) -> float:
    """The fewer cells a clone leaves, the more its own strays and debris weigh among them."""
    return float(tube.weights.sum() ** limits.DAMPING)


def _strangeness(squares: Floats) -> Floats:
    strangeness: Floats = np.log(squares.mean(axis=-1) + 0.01)
    return strangeness
