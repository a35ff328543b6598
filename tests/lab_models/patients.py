"""Simulated patients."""

import numpy as np

from hemastream.labs.classifiers.subtypes import SUBTYPES
from hemastream.labs.scores import prepare
from hemastream.labs.training.cohort import TrainingCohort
from hemastream.labs.values import COLUMNS, as_matrix

HEALTHY = {
    "age": 45,
    "WBC_G_L": 7.0,
    "ANC_G_L": 4.2,
    "Lymphocytes_G_L": 2.0,
    "Monocytes_G_L": 0.5,
    "Platelets_G_L": 250,
    "MCV_fL": 89,
    "MCHC_g_L": 335,
    "PT_percent": 98,
    "Fibrinogen_g_L": 3.1,
    "LDH_UI_L": 190,
}


def like_healthy(wbc, neutrophils, lymphocytes, monocytes, platelets, **others):
    names = ("WBC_G_L", "ANC_G_L", "Lymphocytes_G_L", "Monocytes_G_L", "Platelets_G_L")
    counts = (wbc, neutrophils, lymphocytes, monocytes, platelets)
    return HEALTHY | dict(zip(names, counts, strict=True)) | others


APL = like_healthy(2.4, 0.4, 0.7, 0.02, 22, MCHC_g_L=354, PT_percent=56, Fibrinogen_g_L=1.2)
AML = like_healthy(38, 2, 3, 6, 55, age=70, MCV_fL=101, Fibrinogen_g_L=4.6, LDH_UI_L=520)
ALL = like_healthy(30, 1.8, 4, 0.1, 60, age=38, MCV_fL=84, Fibrinogen_g_L=4.0, LDH_UI_L=1100)
SEPSIS = like_healthy(21, 18.5, 0.9, 1.3, 130, PT_percent=68, Fibrinogen_g_L=7.2)


def lacking(values, *names):
    return {name: value for name, value in values.items() if name not in names}


def scattered(typical, count, seed=0):
    spread = [0.03 if name.startswith("MC") else 0.2 for name in COLUMNS]
    factors = np.random.default_rng(seed).lognormal(0, spread, (count, len(COLUMNS)))
    return prepare(as_matrix([typical]) * factors)[0]


def cohort(each=45, centres=("north", "south", "west"), **changes):
    groups = [scattered(one | changes, each, seed) for seed, one in enumerate((ALL, AML, APL))]
    return TrainingCohort(
        np.vstack(groups), np.repeat(range(3), each), np.resize(centres, 3 * each)
    )


def write_table(path, values, **columns):
    lines = [",".join(["id", *COLUMNS, *columns])]
    for row, numbers in enumerate(values):
        cells = ["" if np.isnan(number) else f"{number:.2f}" for number in numbers]
        lines.append(",".join([f"SIM-{row:03}", *cells, *(each[row] for each in columns.values())]))
    path.write_text("\n".join(lines) + "\n")
    return path


def write_cohort(path, patients):
    diagnoses = [SUBTYPES[code] for code in patients.subtypes]
    return write_table(path, patients.values, diagnosis=diagnoses, centre=patients.centres)
