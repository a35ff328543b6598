"""Simulated blood results, for demonstrations, tests and benchmarks. No guide to diagnosis."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from hemastream.tables import write_csv

KINDS = ("inpatient", "ALL", "AML", "APL")
HOSPITAL_MIX = {"inpatient": 0.9, "ALL": 0.02, "AML": 0.05, "APL": 0.03}
"""Far more leukaemia than any hospital sees, so that there is something to show."""

# For each of KINDS in turn: the median, and the standard deviation of the logarithm.
_LOG_NORMAL = {
    "age": ((63, 0.2), (36, 0.35), (66, 0.15), (46, 0.25)),
    "WBC_G_L": ((8.5, 0.35), (18, 1.1), (14, 1.2), (2.2, 1.0)),
    "Hb_g_L": ((122, 0.14), (100, 0.2), (90, 0.18), (95, 0.18)),
    "MCV_fL": ((89, 0.05), (85, 0.05), (98, 0.06), (88, 0.04)),
    "MCHC_g_L": ((333, 0.025), (340, 0.025), (334, 0.025), (353, 0.02)),
    "Platelets_G_L": ((235, 0.3), (55, 0.7), (58, 0.7), (27, 0.5)),
    "ANC_percent": ((66, 0.1), (12, 0.5), (14, 0.5), (16, 0.4)),
    "Lymphocytes_percent": ((16, 0.2), (24, 0.4), (16, 0.5), (30, 0.3)),
    "Monocytes_percent": ((6, 0.2), (1, 0.6), (7, 0.7), (1, 0.6)),
    "PT_percent": ((90, 0.13), (84, 0.12), (76, 0.14), (60, 0.14)),
    "Fibrinogen_g_L": ((4.2, 0.3), (4.0, 0.3), (4.1, 0.3), (1.3, 0.35)),
    "LDH_UI_L": ((225, 0.3), (850, 0.7), (480, 0.6), (400, 0.45)),
}
_DIFFERENTIAL = ("ANC_percent", "Lymphocytes_percent", "Monocytes_percent")
COAGULATION = ("PT_percent", "Fibrinogen_g_L")
_FALLING = {"Platelets_G_L": 1, "Fibrinogen_g_L": 0.5, "Hb_g_L": 0.3, "WBC_G_L": 0}
_HOURS_BETWEEN_PANELS = 10
_WARDS = ("Simulated emergency", "Simulated ward A", "Simulated ward B", "Simulated ICU")

SimulatedPatient = dict[str, str | float]


def simulate_patients(
    count: int, seed: int = 0, mix: Mapping[str, float] = HOSPITAL_MIX
) -> list[SimulatedPatient]:
    """Rows of a lab table, each with an `id` and the `diagnosis` that it was drawn for."""
    rng = np.random.default_rng(seed)
    shares = np.array([mix.get(kind, 0.0) for kind in KINDS])
    kinds = rng.choice(len(KINDS), count, p=shares / shares.sum())
    columns = {}
    for name, by_kind in _LOG_NORMAL.items():
        median, spread = np.array(by_kind)[kinds].T
        columns[name] = median * rng.lognormal(0, spread)
    excess = np.maximum(1, sum(columns[name] for name in _DIFFERENTIAL) / 99)
    columns |= {name: columns[name] / excess for name in _DIFFERENTIAL}
    columns["age"] = columns["age"].clip(18, 98).round()
    values = np.column_stack(list(columns.values())).round(2).tolist()
    return [
        {"id": f"SIM-{seed}-P{number:05}", "diagnosis": KINDS[kind]}
        | dict(zip(columns, row, strict=True))
        for number, (kind, row) in enumerate(zip(kinds, values, strict=True), start=1)
    ]


def ward_rows(
    patients: Sequence[SimulatedPatient], now: datetime, seed: int = 0, first: int = 1
) -> list[SimulatedPatient]:
    """Two or three dated rows for each patient, with details. The last has the values as drawn."""
    rng = np.random.default_rng(seed)
    rows: list[SimulatedPatient] = []
    for number, patient in enumerate(patients):
        ward = int(rng.integers(len(_WARDS)))
        born = now - timedelta(days=365.25 * float(patient["age"]) + int(rng.integers(10, 350)))
        details = {
            "Patient name": f"Simulated patient {first + number}",
            "Date of birth": born.date().isoformat(),
            "Site": "Simulated hospital",
            "Ward": _WARDS[ward],
            "Bed": str(rng.integers(1, 25)),
            "Requester": f"Simulated doctor {ward + 1}",
            "Call back": f"Bleep 000{ward + 1}",
        }
        for panels_ago in reversed(range(rng.integers(2, 4))):
            collected = now - timedelta(hours=0.5 + _HOURS_BETWEEN_PANELS * panels_ago)
            values = _earlier(patient, panels_ago, rng) if panels_ago else patient
            rows.append(values | details | {"Collected": collected.isoformat(timespec="seconds")})
    return rows


def _earlier(
    patient: SimulatedPatient, panels_ago: int, rng: np.random.Generator
) -> SimulatedPatient:
    """A leukaemia's counts fall from one panel to the next. Other patients' only vary."""
    drift = 0 if patient["diagnosis"] == "inpatient" else 0.1 * panels_ago
    return patient | {
        name: round(float(patient[name]) * rng.lognormal(drift * share, 0.03), 2)
        for name, share in _FALLING.items()
        if name in patient
    }


def write_patients(patients: Sequence[SimulatedPatient], path: Path) -> Path:
    headings = list(dict.fromkeys(name for patient in patients for name in patient))
    with path.open("w", newline="", encoding="utf-8") as file:
        write_csv(file, headings, (list(map(patient.get, headings)) for patient in patients))
    return path
