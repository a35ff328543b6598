"""Weighs a clone's phenotype against the published phenotypes of the small B-cell lymphomas."""

from collections.abc import Iterable, Mapping
from math import log

from hemastream_schemas.overview import AbnormalPopulation, Candidate, Intensity

LABELS = ("CLL-like", "MCL", "FL", "MZL", "LPL", "HCL")
LIGHT_CHAIN = "Light chain"
_Observation = tuple[str, str]
"""What was looked at, and how it looked."""

# Of ten cases of each disease, how many are negative, dim, positive and bright. The series behind
# them are listed in docs/flow-findings.md, which also says which rows are approximate.
# fmt: off
_PHENOTYPES = {
    #            CLL-like   MCL        FL         MZL        LPL        HCL
    "CD5":      "0 4 6 0  | 1 3 6 0  | 10 0 0 0 | 8 2 0 0  | 9 1 0 0  | 10 0 0 0",
    "CD10":     "10 0 0 0 | 9 1 0 0  | 2 3 5 0  | 10 0 0 0 | 9 1 0 0  | 9 1 0 0",
    "CD11c":    "6 4 0 0  | 9 1 0 0  | 10 0 0 0 | 5 2 3 0  | 8 2 0 0  | 0 0 4 6",
    "CD19":     "0 1 9 0  | 0 2 8 0  | 0 4 6 0  | 0 0 8 2  | 0 1 9 0  | 0 0 5 5",
    "CD20":     "1 8 1 0  | 0 0 8 2  | 0 1 7 2  | 0 0 7 3  | 0 1 8 1  | 0 0 4 6",
    "CD22":     "2 6 2 0  | 0 3 7 0  | 0 3 7 0  | 0 1 8 1  | 0 7 3 0  | 0 0 3 7",
    "CD23":     "1 2 6 1  | 9 1 0 0  | 7 2 1 0  | 7 2 1 0  | 7 3 0 0  | 8 2 0 0",
    "CD25":     "4 5 1 0  | 4 5 1 0  | 8 2 0 0  | 7 2 1 0  | 1 6 3 0  | 0 2 7 1",
    "CD38":     "6 2 2 0  | 2 3 5 0  | 2 4 4 0  | 7 3 0 0  | 4 4 2 0  | 9 1 0 0",
    "CD43":     "0 2 8 0  | 2 4 4 0  | 10 0 0 0 | 8 1 1 0  | 9 1 0 0  | 8 1 1 0",
    "CD79b":    "4 5 1 0  | 0 1 7 2  | 1 1 7 1  | 0 1 8 1  | 0 1 8 1  | 1 1 7 1",
    "CD81":     "3 6 1 0  | 0 2 8 0  | 0 1 8 1  | 0 2 8 0  | 0 2 8 0  | 1 3 6 0",
    "CD103":    "10 0 0 0 | 10 0 0 0 | 10 0 0 0 | 9 1 0 0  | 10 0 0 0 | 0 3 7 0",
    "CD123":    "10 0 0 0 | 9 1 0 0  | 10 0 0 0 | 9 1 0 0  | 10 0 0 0 | 0 4 6 0",
    "CD200":    "0 0 6 4  | 9 1 0 0  | 6 3 1 0  | 4 4 2 0  | 2 4 4 0  | 0 0 4 6",
    "FMC7":     "7 2 1 0  | 1 2 7 0  | 1 2 7 0  | 1 1 7 1  | 2 3 5 0  | 1 1 6 2",
    "IgM":      "4 5 1 0  | 1 1 5 3  | 4 1 4 1  | 1 2 6 1  | 1 1 5 3  | 5 1 3 1",
    LIGHT_CHAIN:"2 7 1 0  | 0 1 6 3  | 1 2 6 1  | 0 1 8 1  | 0 2 7 1  | 0 1 6 3",
}
# fmt: on
TELLING_MARKERS = _PHENOTYPES.keys() - {LIGHT_CHAIN}
_COLUMN: Mapping[Intensity, int] = {
    "negative": 0,
    "partial": 1,
    "dim": 1,
    "positive": 2,
    "bright": 3,
}
_MISREAD, _EXCEPTIONS = (0.05, 0.12, 0.18), 0.015
"""By judgement: how often each column is read as its neighbour, and a floor for odd cases."""
_PREVALENCE = dict(zip(LABELS, (0.4, 0.12, 0.12, 0.17, 0.13, 0.06), strict=True))
"""Roughly their shares of the clones in blood and marrow."""
_LARGE_CELLS = dict(zip(LABELS, (0.03, 0.06, 0.04, 0.1, 0.05, 0.85), strict=True))
"""How often the cells have clearly more side scatter than lymphocytes."""
_TOGETHER, _TOGETHER_WEIGHT = ("CD20", "CD79b", "FMC7", "IgM", LIGHT_CHAIN), 0.75
"""These rise and fall together, so each counts for less than a stain of its own."""
_STILL_POSSIBLE = log(30)
_USUAL, _UNUSUAL = 0.4, 0.16

_TELLING_STAINS = {
    "CLL-like": ("CD5", "CD23", "CD200"),
    "MCL": ("CD5", "CD23", "CD200"),
    "FL": ("CD10",),
    "MZL": ("CD5", "CD10", "CD103"),
    "LPL": ("CD5", "CD10", "CD25"),
    "HCL": ("CD103", "CD11c", "CD25"),
}
_CONFIRMATION = {
    "CLL-like": "Count the clonal B cells: 5 × 10⁹/L divides CLL from MBL.",
    "MCL": "Confirm by FISH for t(11;14), or by cyclin D1 and SOX11 in tissue.",
    "FL": "Confirm by a lymph node biopsy, or by FISH for t(14;18).",
    "MZL": "Review the smear, spleen and marrow, and test MYD88 L265P to weigh LPL.",
    "LPL": "Confirm by MYD88 L265P and serum immunofixation for IgM.",
    "HCL": "Confirm by BRAF V600E.",
}


def _chances(cases: str) -> tuple[float, ...]:
    counted = [int(count) / 10 for count in cases.split()]
    chances = [share + _EXCEPTIONS for share in counted]
    for low, misread in enumerate(_MISREAD):
        moved = misread * (counted[low] - counted[low + 1])
        chances[low], chances[low + 1] = chances[low] - moved, chances[low + 1] + moved
    return tuple(chances)


_CHANCES = {
    marker: dict(zip(LABELS, map(_chances, row.split("|")), strict=True))
    for marker, row in _PHENOTYPES.items()
}


def differential(clone: AbnormalPopulation) -> tuple[Candidate, ...]:
    """The diseases that fit, the likeliest first. There are always two, since it is never sure."""
    evidence = _evidence(clone)
    fit = {label: log(share) for label, share in _PREVALENCE.items()}
    for (marker, _), chances in evidence.items():
        for label in LABELS:
            fit[label] += log(chances[label]) * (_TOGETHER_WEIGHT if marker in _TOGETHER else 1)
    ranked = sorted(LABELS, key=lambda label: -fit[label])
    ranked[2:] = [label for label in ranked[2:] if fit[ranked[0]] - fit[label] < _STILL_POSSIBLE]
    stained = {antigen for each in clone.phenotype for antigen in each.marker.split("+")}
    return tuple(_candidate(label, evidence, stained) for label in ranked)


def _evidence(clone: AbnormalPopulation) -> dict[_Observation, Mapping[str, float]]:
    """Each observation, with its chance in each disease."""
    columns: dict[str, Intensity] = {}
    for each in clone.phenotype:
        if each.marker.lower() == clone.restriction:
            columns[LIGHT_CHAIN] = each.intensity
        elif each.marker in _CHANCES:
            columns[each.marker] = each.intensity
    if clone.restriction == "absent":
        columns[LIGHT_CHAIN] = "negative"
    evidence: dict[_Observation, Mapping[str, float]] = {
        (marker, seen): {label: _CHANCES[marker][label][_COLUMN[seen]] for label in LABELS}
        for marker, seen in columns.items()
    }
    if "SSC" in clone.aberrant:
        evidence["Side scatter", "high"] = _LARGE_CELLS
    else:
        evidence["Side scatter", "low"] = {
            label: 1 - large for label, large in _LARGE_CELLS.items()
        }
    return evidence


def _candidate(
    label: str, evidence: Mapping[_Observation, Mapping[str, float]], stained: Iterable[str]
) -> Candidate:
    """An observation supports a disease only if it also speaks against two of the others."""
    supporting, opposing = [], []
    for seen, chances in evidence.items():
        _, second_lowest, *_, highest = sorted(chances.values())
        if chances[label] >= max(_USUAL, 3 * second_lowest):
            supporting.append(" ".join(seen))
        elif chances[label] <= _UNUSUAL and highest >= _USUAL:
            opposing.append(" ".join(seen))
    lacking = [marker for marker in _TELLING_STAINS[label] if marker not in stained]
    stain = f"Stain for {', '.join(lacking)}. " if lacking else ""
    return Candidate(
        label=label,
        supported_by=tuple(supporting),
        spoken_against_by=tuple(opposing),
        next_test=stain + _CONFIRMATION[label],
    )
