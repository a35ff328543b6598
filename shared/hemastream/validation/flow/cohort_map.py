"""A cohort as a topographic map, which shows what the panel separates without being taught."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from sklearn.utils.extmath import randomized_svd

from hemastream.arrays import Floats, Integers
from hemastream.errors import InputError
from hemastream.flow.cohort import Cohort
from hemastream.flow.quality.limits import TILES_PER_SIDE
from hemastream.flow.quality.tiles import tile_shares
from hemastream.progress import Progress, silent
from hemastream.validation.categories import categories
from hemastream.validation.flow import cases
from hemastream.validation.flow.plan import draw_balanced
from hemastream.validation.report import ReportItem, ValidationReport
from hemastream.validation.swarm import Structure, cluster, project, u_matrix
from hemastream.validation.swarm.parameters import COMPONENTS, FAINTEST_SHARE
from hemastream.validation.swarm.topography import topographic_map

FEWEST_CASES, MOST_CASES = 4, 4000
MOST_GROUPS = 40
NEIGHBOURS = 5


def map_cohort(
    cohort: Cohort,
    *,
    clusters: int | None = None,
    structure: Structure = "compact",
    seed: int = 0,
    sources: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> ValidationReport:
    """Diagnoses only colour the map. By default there are as many clusters as diagnoses."""
    cohort = cases.without_copies(cohort).shared_tubes()
    if len(cohort.cases) < FEWEST_CASES:
        raise InputError(f"A map needs {FEWEST_CASES} cases, and has {len(cohort.cases)}.")
    facts, warnings = {**(sources or {}), **cases.facts(cohort)}, list(cases.cautions(cohort))
    left_out = list(cases.left_out(cohort))
    if len(cohort.cases) > MOST_CASES:
        _, codes = categories([case.diagnosis for case in cohort.cases])
        cohort = cohort.subset(draw_balanced(codes, MOST_CASES, np.random.default_rng(seed)))
        warnings.append(f"Only {MOST_CASES:,} cases are mapped, with each diagnosis in proportion.")
    names, diagnoses = categories([case.diagnosis for case in cohort.cases])
    if len(names) > MOST_GROUPS:
        raise InputError(f"A map can show {MOST_GROUPS} diagnoses, and there are {len(names)}.")

    features = _features(cohort, progress)
    distances = squareform(pdist(features))
    projection = project(distances, seed, progress)
    heights = u_matrix(features, projection, seed)
    found = cluster(distances, projection, clusters or max(2, len(names)), structure)
    cluster_names = [f"cluster {number + 1}" for number in range(found.max() + 1)]

    x, y = projection.points.T
    ids, written = [case.case_id for case in cohort.cases], np.array(names)[diagnoses]
    places = pd.DataFrame(
        {"case_id": ids, "diagnosis": written, "cluster": found + 1, "x": x, "y": y}
    )
    separation = pd.DataFrame(_separation(distances, names, diagnoses))
    crossed = pd.crosstab(written, np.array(cluster_names)[found]).loc[names, cluster_names]
    items = [
        ReportItem(
            "map",
            "By diagnosis",
            "Alike cases share a valley, and ridges part unlike ones. Opposite edges meet. "
            "The diagnoses had no part in the layout.",
            places,
            topographic_map(heights, projection, diagnoses, names),
        ),
        ReportItem(
            "separation",
            "Which diagnoses keep to themselves",
            f"Among each case's {NEIGHBOURS} most alike cases, the share with its diagnosis. A "
            "trained model can find clones that are too small to set a case apart here.",
            separation,
        ),
        ReportItem(
            "clusters",
            "By cluster",
            f"The swarm's {structure} clusters. Believe a border only where a ridge runs along it.",
            places,
            topographic_map(heights, projection, found, cluster_names),
        ),
        ReportItem(
            "contingency", "Diagnoses by cluster", "", crossed.reset_index(names="diagnosis")
        ),
    ]
    figures = separation.to_dict("records")
    summary = {"cases": len(ids), "clusters": len(cluster_names), "diagnoses": figures}
    sections = {"Map": items + left_out}
    return ValidationReport(
        "Map of the cohort", facts | {"Seed": str(seed)}, summary, sections, warnings
    )


def _features(cohort: Cohort, progress: Progress) -> Floats:
    """The main components of the tile shares, on a scale that lets small populations count."""
    rows = []
    for case in cohort.cases:
        tubes = (case.summary.tubes[name] for name in cohort.panel.tube_names)
        shares = [tile_shares(tube.levels, tube.weights, TILES_PER_SIDE) for tube in tubes]
        rows.append(np.log(np.concatenate(shares).ravel() + FAINTEST_SHARE))
        progress("Counting tiles", len(rows), len(cohort.cases))
    directions, sizes, _ = randomized_svd(rows - np.mean(rows, axis=0), COMPONENTS, random_state=0)
    return np.asarray(directions * sizes)


def _separation(
    distances: Floats, names: Sequence[str], diagnoses: Integers
) -> Iterator[dict[str, object]]:
    for code, name in enumerate(names):
        members = np.flatnonzero(diagnoses == code)
        apart = distances[members]
        apart[np.arange(len(members)), members] = np.inf
        # A diagnosis of three cases can offer each only two neighbours.
        count = np.clip(len(members) - 1, 1, NEIGHBOURS)
        nearest = diagnoses[apart.argpartition(count - 1)[:, :count]]
        shares = np.bincount(nearest.ravel(), minlength=len(names)) / nearest.size
        alike, shares[code] = shares[code], 0
        yield {
            "diagnosis": name,
            "cases": len(members),
            "same_diagnosis": alike if len(members) > 1 else np.nan,
            "by_chance": (len(members) - 1) / (len(diagnoses) - 1),
            "mixes_most_with": names[int(shares.argmax())] if shares.any() else "",
        }
