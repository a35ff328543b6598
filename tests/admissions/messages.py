"""One made-up patient's results as HL7, FHIR and a table. Times are hours from the start."""

import json
from datetime import UTC, datetime, timedelta

TESTS = {
    "WBC": ("6690-2", "10*9/L"),
    "PLT": ("777-3", "10*9/L"),
    "FIB": ("3255-7", "g/L"),
    "HB": ("718-7", "g/L"),
    "MCV": ("787-2", "fL"),
    "MCHC": ("786-4", "g/L"),
    "LYM": ("736-9", "%"),
    "MONO": ("5905-5", "%"),
    "PROMYELO": ("783-1", "%"),
}
_WORDS = {"P": "preliminary", "F": "final", "C": "corrected", "X": "cancelled"}


def at(hours):
    return datetime(2026, 3, 2, 8, tzinfo=UTC) + timedelta(hours=hours)


def hl7(values, status="F", specimen="S1", visit="V1", collected=0, issued=None, sent=1):
    def stamp(hours):
        return "" if hours is None else f"{at(hours):%Y%m%d%H%M%S%z}"

    segments = [
        f"MSH|^~\\&|LIS|SIM|HEMA|SIM|{stamp(sent)}||ORU^R01|M{sent}|P|2.5.1",
        "PID|1||SIM-001^^^SIM^MR||||19850101",
        f"PV1|1|I{'|' * 17}{visit}",
        f"OBR|1||{specimen}|PANEL|||{stamp(collected)}{'|' * 15}{stamp(issued)}",
        *(
            f"OBX|1|NM|{TESTS[test][0]}^^LN||{value}|{TESTS[test][1]}|||||{status}"
            for test, value in values.items()
        ),
    ]
    return "".join(f"{segment}\r" for segment in segments).encode()


def fhir(values, status="F", specimen="S1", visit="V1", collected=0, issued=None, sent=1):
    def observation(test, value):
        code, unit = TESTS[test]
        return {
            "resourceType": "Observation",
            "id": f"{specimen}-{test}",
            "status": "entered-in-error" if status == "X" else _WORDS[status],
            "code": {"coding": [{"system": "http://loinc.org", "code": code}]},
            "subject": {"reference": "Patient/SIM-001"},
            "effectiveDateTime": at(collected).isoformat(),
            **({"encounter": {"reference": f"Encounter/{visit}"}} if visit else {}),
            **({"valueQuantity": {"value": value, "unit": unit}} if value else {}),
            **({} if issued is None else {"meta": {"lastUpdated": at(issued).isoformat()}}),
        }

    entries = [{"resource": observation(*each)} for each in values.items()]
    bundle = {"resourceType": "Bundle", "timestamp": at(sent).isoformat(), "entry": entries}
    return json.dumps(bundle).encode()


def table(values, status="F", specimen="S1", visit="V1", collected=0, issued=None, sent=1):
    times = f"{at(collected).isoformat()},{'' if issued is None else at(issued).isoformat()}"
    rows = [
        f"SIM-001,{visit},{specimen},{times},{_WORDS[status]},{','.join(TESTS[test])},{value}\n"
        for test, value in values.items()
    ]
    heading = "patient_id,visit,specimen,collected,issued,status,test,unit,value\n"
    return "".join([heading, *rows]).encode()
