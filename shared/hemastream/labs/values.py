"""Blood values as a matrix: which are believable, and which follow from the others."""

from collections.abc import Iterable, Mapping
from math import nan
from typing import NamedTuple, TypeVar, get_args

import numpy as np

from hemastream.arrays import Floats
from hemastream.errors import InputError
from hemastream_schemas.results import Analyte, Finding

_Number = TypeVar("_Number", float, Floats)

FINDINGS: tuple[str, ...] = get_args(Finding)
COLUMNS: tuple[str, ...] = ("age", *get_args(Analyte), *FINDINGS)
"""The columns of every matrix of patients, in canonical units. NaN is missing."""
INDEX = {name: position for position, name in enumerate(COLUMNS)}


class Quantity(NamedTuple):
    label: str
    unit: str
    low: float
    high: float


# The limits are those of what can be measured in a living patient, not reference ranges:
# the sickest patients have the most extreme values, and must keep them.
QUANTITIES = {
    "age": Quantity("age", "years", 0, 120),
    "WBC_G_L": Quantity("WBC", "×10⁹/L", 0, 1500),
    "Hb_g_L": Quantity("haemoglobin", "g/L", 20, 270),
    "MCV_fL": Quantity("MCV", "fL", 40, 170),
    "MCHC_g_L": Quantity("MCHC", "g/L", 200, 500),
    "Platelets_G_L": Quantity("platelets", "×10⁹/L", 0, 5000),
    "ANC_G_L": Quantity("neutrophils", "×10⁹/L", 0, 1000),
    "ANC_percent": Quantity("neutrophils", "%", 0, 100),
    "Lymphocytes_G_L": Quantity("lymphocytes", "×10⁹/L", 0, 1500),
    "Lymphocytes_percent": Quantity("lymphocytes", "%", 0, 100),
    "Monocytes_G_L": Quantity("monocytes", "×10⁹/L", 0, 1000),
    "Monocytes_percent": Quantity("monocytes", "%", 0, 100),
    "Blasts_percent": Quantity("blasts", "%", 0, 100),
    "PT_percent": Quantity("PT (Quick)", "%", 2, 200),
    "PT_s": Quantity("PT", "s", 5, 400),
    "INR": Quantity("INR", "", 0.5, 40),
    "Fibrinogen_g_L": Quantity("fibrinogen", "g/L", 0, 20),
    "LDH_UI_L": Quantity("LDH", "U/L", 20, 100_000),
    "Promyelocytes_percent": Quantity("promyelocytes", "%", 0, 100),
    "Blasts_G_L": Quantity("blasts", "×10⁹/L", 0, 1500),
    "Promyelocytes_G_L": Quantity("promyelocytes", "×10⁹/L", 0, 1500),
    "Auer_rods": Quantity("Auer rods or faggot cells seen", "", 0, 1),
    "No_clot": Quantity("no clot formed", "", 0, 1),
    "Specimen_rejected": Quantity("specimen clotted or rejected", "", 0, 1),
    "Count_unusable": Quantity("blood count unusable", "", 0, 1),
    "Count_cancelled": Quantity("blood count cancelled", "", 0, 1),
}
_ABSENT = {
    "Auer_rods": "no Auer rods seen",
    "No_clot": "a clot formed",
    "Specimen_rejected": "specimen accepted",
    "Count_unusable": "blood count usable",
    "Count_cancelled": "blood count not cancelled",
}
_LOW = np.array([QUANTITIES[name].low for name in COLUMNS], dtype=float)
_HIGH = np.array([QUANTITIES[name].high for name in COLUMNS], dtype=float)
_NOTHING_KNOWN = dict.fromkeys(COLUMNS, nan)
_MCHC_IN_G_DL = (26, 45)
_FEWEST_COLUMNS = INDEX["LDH_UI_L"] + 1
_MAIN_COUNTS = ("WBC_G_L", "Platelets_G_L")

_CELLS = ("ANC", "Lymphocytes", "Monocytes")
COUNTS = np.array([INDEX[f"{cell}_G_L"] for cell in _CELLS])
PERCENTAGES = np.array([INDEX[f"{cell}_percent"] for cell in _CELLS])
IMMATURE_COUNTS = {f"{cell}_percent": f"{cell}_G_L" for cell in ("Blasts", "Promyelocytes")}
"""The count that each of these percentages follows from. No count is made from a percentage."""
IMMATURE_DECIMALS = 6
"""Unrounded, 0.29 of 2.9 falls just short of a rule's 10%."""
_ALL_COUNTS = np.array([*COUNTS, *map(INDEX.get, IMMATURE_COUNTS.values())])
_ALL_PERCENTAGES = np.array([*PERCENTAGES, *map(INDEX.get, IMMATURE_COUNTS)])


def describe(name: str, value: float) -> str:
    """A value as it reads within a sentence, such as "fibrinogen 0.8 g/L"."""
    label, unit, _, _ = QUANTITIES[name]
    if name in FINDINGS and 0 <= value <= 1:
        return label if value else _ABSENT[name]
    return f"{label} {round(value, 2):g} {unit}".rstrip()


def check_value(name: str, value: float) -> tuple[float | None, str]:
    """The value to use, or None if it is impossible, and a sentence if it was not kept as is."""
    quantity = QUANTITIES[name]
    if quantity.low <= value <= quantity.high:
        return value, ""
    if name == "MCHC_g_L" and _MCHC_IN_G_DL[0] <= value <= _MCHC_IN_G_DL[1]:
        converted = round(value * 10, 6)
        return converted, f"MCHC {value:g} was read as g/dL and converted to {converted:g} g/L."
    possible = f"{quantity.low:g} to {quantity.high:g}"
    return None, f"Left out {describe(name, value)}: possible values are {possible}."


def as_matrix(patients: Iterable[Mapping[str, float | None]]) -> Floats:
    """One row for each patient. Keys are `age` and the analytes' names."""
    rows = []
    for values in patients:
        row = {**_NOTHING_KNOWN, **values}
        if len(row) > len(COLUMNS):
            unknown = ", ".join(sorted(row.keys() - INDEX.keys()))
            raise InputError(f"Unknown values: {unknown}. Use {', '.join(COLUMNS)}.")
        rows.append(list(row.values()))
    return np.array(rows, dtype=float).reshape(-1, len(COLUMNS))


def clean(patients: Floats) -> tuple[Floats, dict[int, list[str]]]:
    """A copy with only believable values and a completed differential, and notes by row.

    The columns after LDH may be left off.
    """
    given = np.asarray(patients, dtype=float)
    if given.ndim != 2 or given.shape[1] not in (_FEWEST_COLUMNS, len(COLUMNS)):
        raise InputError(f"Patients must be rows with the columns {', '.join(COLUMNS)}.")
    cleaned = np.full((len(given), len(COLUMNS)), nan)
    cleaned[:, : given.shape[1]] = given
    notes: dict[int, list[str]] = {}
    rows, columns = ((cleaned < _LOW) | (cleaned > _HIGH)).nonzero()
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        value, note = check_value(COLUMNS[column], cleaned.item(row, column))
        cleaned[row, column] = nan if value is None else value
        notes.setdefault(row, []).append(note)
        if COLUMNS[column] in _MAIN_COUNTS:
            cleaned[row, INDEX["Count_unusable"]] = 1
    complete_differential(cleaned)
    return cleaned, notes


def immature_percent(patients: Floats) -> Floats:
    """Blasts and promyelocytes together, which is how a leukaemia's blasts are counted."""
    blasts = patients[:, INDEX["Blasts_percent"]]
    promyelocytes = patients[:, INDEX["Promyelocytes_percent"]]
    either: Floats = np.fmax(blasts + promyelocytes, np.fmax(blasts, promyelocytes))
    return either


def percent_of_wbc(count: _Number, wbc: _Number) -> _Number:
    """NaN for a count above the WBC, which comes from another specimen or a slip."""
    possible = (count <= wbc) & (wbc > 0)
    if isinstance(wbc, np.ndarray):
        return 100 * count / np.where(possible, wbc, nan)
    return 100 * count / wbc if possible else nan


def complete_differential(patients: Floats) -> None:
    """Fill in, in place, each count from its percentage and each percentage from its count."""
    wbc = patients[:, INDEX["WBC_G_L"], None]
    counts = patients.take(_ALL_COUNTS, axis=1)
    percentages = patients.take(_ALL_PERCENTAGES, axis=1)
    percentages = np.where(np.isnan(percentages), percent_of_wbc(counts, wbc), percentages)
    percentages[:, len(COUNTS) :] = percentages[:, len(COUNTS) :].round(IMMATURE_DECIMALS)
    patients[:, _ALL_PERCENTAGES] = np.minimum(percentages, 100)
    counts = np.where(np.isnan(counts), percentages * wbc / 100, counts)
    patients[:, COUNTS] = counts[:, : len(COUNTS)]
