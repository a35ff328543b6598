"""Simulated input, in forms that the release reads."""

import random
from datetime import UTC, datetime, timedelta

from tests.intake.messages import obr, obx, pid

PASSWORD = "a long password for a test"
REVIEWED, UNFINISHED = "SIM-1-0001", "SIM-1-0002"

_COLLECTED = f"{datetime.now(UTC) - timedelta(hours=1):%Y%m%d%H%M%z}"

# LOINC code, value and unit, as in APL.
_PANELS = {
    "CBC": [
        ("6690-2", 2.4, "10*9/L"),
        ("751-8", 0.4, "10*9/L"),
        ("731-0", 0.7, "10*9/L"),
        ("742-7", 0.02, "10*9/L"),
        ("777-3", 22, "10*9/L"),
        ("787-2", 89, "fL"),
        ("786-4", 354, "g/L"),
    ],
    "COAG": [("3255-7", 0.9, "g/L"), ("5894-1", 55, "%"), ("2532-0", 420, "U/L")],
}
_PANELS["ALL"] = _PANELS["CBC"] + _PANELS["COAG"]
_HEADINGS = (
    "id,diagnosis,age,WBC_G_L,ANC_G_L,Lymphocytes_G_L,Monocytes_G_L,Platelets_G_L,"
    "MCV_fL,MCHC_g_L,PT_percent,Fibrinogen_g_L,LDH_UI_L"
)
_TYPICAL = {
    "ALL": (38, 30, 1.8, 4, 0.1, 60, 84, 335, 85, 4.0, 1100),
    "AML": (70, 38, 2, 3, 6, 55, 101, 335, 85, 4.6, 520),
    "APL": (45, 2.4, 0.4, 0.7, 0.02, 22, 89, 354, 56, 1.2, 400),
}


def apl_results(patient, panel="ALL"):
    order, values = f"{patient}-{panel}", (obx(*test) for test in _PANELS[panel])
    header = f"MSH|^~\\&|LIS|LAB|HS|WARD|{_COLLECTED}||ORU^R01|{order}|P|2.5.1"
    segments = pid(f"{patient}^^^GENERAL^MR"), obr(order, panel, _COLLECTED), *values
    return "\r".join([header, *segments, ""]).encode()


def patient_table(each, seed):
    rng, lines = random.Random(seed), [_HEADINGS]
    for diagnosis, typical in _TYPICAL.items():
        for number in range(each):
            values = (f"{value * rng.uniform(0.85, 1.15):.2f}" for value in typical)
            lines.append(",".join([f"SIM-{diagnosis}-{number}", diagnosis, *values]))
    return "\n".join(lines) + "\n"
