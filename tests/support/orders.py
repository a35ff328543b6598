"""Orders and blood counts as a laboratory system sends them, for placeholder patients."""

from datetime import UTC, datetime

COLLECTED = datetime(2026, 3, 2, 8, 30, tzinfo=UTC)
FLOW = "FCM^Flow cytometry, lymphoma panel^L"
BLOOD = "BLD^Whole blood^HL70487"


def stamp(time):
    return f"{time:%Y%m%d%H%M%S%z}" if time else ""


def message(kind, *segments, sent=COLLECTED, processing="P"):
    header = f"MSH|^~\\&|LIS|HOSP|HEMA|LAB|{stamp(sent)}||{kind}|1|{processing}|2.5.1"
    return ("\r".join((header, *filter(None, segments))) + "\r").encode()


def pid(patient="P1", name="Placeholder^Ann"):
    return patient and f"PID|1||{patient}^^^HOSP^MR||{name}||19500304|F"


def spm(number="S-1", kind=BLOOD, collected=COLLECTED, accession="C-17"):
    return f"SPM|1|{number}||{kind}{'|' * 13}{stamp(collected)}{'|' * 13}{accession}"


def order(
    control="NW",
    patient="P1",
    name="Placeholder^Ann",
    placer="PL-1",
    test=FLOW,
    sent=COLLECTED,
    **specimen,
):
    return message(
        "OML^O21",
        pid(patient, name),
        f"ORC|{control}|{placer}||||||||||7^Example^Doctor",
        f"OBR|1|{placer}||{test}",
        spm(**specimen),
        sent=sent,
    )


def blood_count(
    wbc,
    patient="P1",
    collected=COLLECTED,
    status="F",
    specimen="B-1",
    sent=COLLECTED,
    lymphocytes=None,
):
    return message(
        "ORU^R01",
        pid(patient),
        f"OBR|1||{specimen}|58410-2^CBC^LN|||{stamp(collected)}",
        f"OBX|1|NM|6690-2^WBC^LN||{wbc}|10*9/L|||||{status}",
        lymphocytes and f"OBX|2|NM|731-0^Lymphocytes^LN||{lymphocytes}|10*9/L|||||{status}",
        sent=sent,
    )


def identifier(kind, value):
    return {"type": {"coding": [{"code": kind}]}, "value": value}


PERSON = {
    "resourceType": "Patient",
    "id": "1",
    "identifier": [identifier("MR", "P1") | {"system": "HOSP"}],
    "name": [{"family": "Placeholder", "given": ["Ann"]}],
    "birthDate": "1950-03-04",
    "gender": "female",
}
SPECIMEN = {
    "resourceType": "Specimen",
    "id": "2",
    "identifier": [{"value": "S-1"}],
    "accessionIdentifier": {"value": "C-17"},
    "type": {"coding": [{"code": "BLD", "display": "Whole blood"}]},
    "collection": {"collectedDateTime": "2026-03-02T08:30:00Z"},
}
REQUEST = {
    "resourceType": "ServiceRequest",
    "id": "3",
    "identifier": [identifier("PLAC", "PL-1")],
    "status": "active",
    "intent": "order",
    "code": {
        "coding": [{"system": "L", "code": "FCM", "display": "Flow cytometry, lymphoma panel"}]
    },
    "subject": {"reference": "Patient/1"},
    "specimen": [{"reference": "Specimen/2"}],
    "requester": {"display": "Example, Doctor"},
}
