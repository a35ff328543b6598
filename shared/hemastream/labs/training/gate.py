"""Fitting the outlier gate so that it holds no patient's row."""

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors

from hemastream.arrays import Floats
from hemastream.labs.classifiers.gate import Gate, Neighbourhood, Scaling, SubtypeGate
from hemastream.labs.classifiers.parameters import OutlierGate
from hemastream.labs.classifiers.subtypes import ADULT_COLUMNS, SUBTYPES
from hemastream.labs.training.cohort import TrainingCohort
from hemastream.labs.training.tree_conversion import isolation_forest


def fit_gate(cohort: TrainingCohort) -> Gate:
    """With the library's limits: `with_limits` replaces them."""
    scaling = _fit_scaling(cohort.values)
    scaled = scaling(cohort.values)
    own = (scaled[cohort.subtypes == code] for code in range(len(SUBTYPES)))
    samples = (rows if len(rows) >= OutlierGate.FEWEST_FOR_OWN_GATE else scaled for rows in own)
    first, second, third = (subtype_gate(rows, _cluster_centres(rows)) for rows in samples)
    return Gate(scaling=scaling, subtypes=(first, second, third))


def subtype_gate(scaled: Floats, reference: Floats) -> SubtypeGate:
    """The study's two detectors: a forest on `scaled`, and a LOF on the `reference` points."""
    neighbours = min(OutlierGate.NEIGHBOURS, len(reference) - 1)
    distances, nearest = NearestNeighbors(n_neighbors=neighbours).fit(reference).kneighbors()
    radii = distances[:, -1]
    densities = 1 / (np.maximum(distances, radii[nearest]).mean(axis=1) + 1e-10)
    forest = IsolationForest(random_state=OutlierGate.FOREST_SEED).fit(scaled)
    return SubtypeGate(
        isolation=isolation_forest(forest),
        neighbourhood=Neighbourhood(
            neighbours=neighbours,
            points=reference.tolist(),
            radii=radii.tolist(),
            densities=densities.tolist(),
        ),
    )


def with_limits(gate: Gate, held_out_scores: Floats, held_out_probabilities: Floats) -> Gate:
    """Limits that set aside the intended shares of patients left out of training."""
    sure = held_out_probabilities.max(axis=1) >= OutlierGate.SURE
    unsure_scores = held_out_scores if sure.mean() > 0.9 else held_out_scores[~sure]
    return Gate(
        scaling=gate.scaling,
        subtypes=gate.subtypes,
        limits_when_unsure=_limits(unsure_scores, OutlierGate.SET_ASIDE_WHEN_UNSURE),
        limits_when_sure=_limits(held_out_scores, OutlierGate.SET_ASIDE_WHEN_SURE),
    )


def _limits(scores: Floats, share: float) -> tuple[float, float]:
    """The same rank in each of the two scores, such that either flags `share` of the rows."""
    lower_rank = scores.argsort(axis=0).argsort(axis=0).min(axis=1)
    isolation, density = np.sort(scores, axis=0)[int(np.quantile(lower_rank, share))]
    return isolation, density


def _fit_scaling(patients: Floats) -> Scaling:
    """On logarithms, or a few enormous counts would set the scale for everyone."""
    features = patients[:, ADULT_COLUMNS]
    medians = np.nanmedian(np.where(np.isnan(features).all(axis=0), 0, features), axis=0)
    logarithms = np.log1p(np.where(np.isnan(features), medians, features))
    spread = logarithms.std(axis=0)
    return Scaling(
        logarithmic=True,
        medians=medians.tolist(),
        means=logarithms.mean(axis=0).tolist(),
        # A test that nobody had tells nothing about who is odd.
        scales=np.where(spread > 1e-9, spread, 1e9).tolist(),
    )


def _cluster_centres(scaled: Floats) -> Floats:
    """Each is the mean of several patients. Those in smaller clusters are left out."""
    sample = np.random.default_rng(0).permutation(scaled)[: OutlierGate.MOST_CLUSTERED]
    count = min(len(sample) // (OutlierGate.SMALLEST_CLUSTER + 1), OutlierGate.MOST_CLUSTERS)
    labels = AgglomerativeClustering(count).fit_predict(sample)
    clusters = (sample[labels == label] for label in range(count))
    centres = [rows.mean(axis=0) for rows in clusters if len(rows) >= OutlierGate.SMALLEST_CLUSTER]
    return np.round(centres, 4)
