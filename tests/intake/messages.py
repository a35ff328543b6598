"""Simulated messages, and ways to look at what was read from them."""

import json
from datetime import UTC, datetime, timedelta

from hemastream.labs.intake.files import read_results
from hemastream.labs.intake.vocabulary.site import Site

TIME = "2025-03-01T08:00:00+01:00"
RECENTLY = f"{datetime.now(UTC) - timedelta(hours=1):%Y%m%d%H%M%z}"
"""For a result that is to page, which an old one does not."""


def obx(code, value, unit, status="F", kind="NM"):
    return f"OBX|1|{kind}|{code}^^LN||{value}|{unit}|||||{status}"


def obr(number="A1", panel="CBC", time="202503010800+0100", status="F", source=""):
    return f"OBR|1||{number}|{panel}|||{time}{'|' * 8}{source}{'|' * 10}{status}"


def segment(name, **fields):
    """`f3="x"` fills field 3."""
    last = max(int(key[1:]) for key in fields)
    return "|".join([name, *(fields.get(f"f{number}", "") for number in range(1, last + 1))])


def pid(patient="SIM-001^^^GENERAL^MR"):
    return f"PID|1||{patient}||||19800615"


PLATELETS = obx("777-3", 18, "10*9/L")


def oru(*segments, control="M1", sender="LAB", kind="ORU^R01", accept=""):
    header = (
        f"MSH|^~\\&|LIS|{sender}|HS|WARD|202503010900+0100||{kind}|{control}|P|2.5.1|||{accept}"
    )
    return "\r".join([header, *(segments or (pid(), obr(), PLATELETS)), ""]).encode()


def observation(code="777-3", value=18, unit="10*9/L", patient="p1", **more):
    return {
        "resourceType": "Observation",
        "id": f"{patient}-{code}",
        "status": "final",
        "code": {"coding": [{"system": "http://loinc.org", "code": code}]},
        "subject": {"reference": f"Patient/{patient}"},
        "effectiveDateTime": TIME,
        "valueQuantity": {"value": value, "unit": unit},
    } | more


def person(patient="p1", number="SIM-001"):
    identifier = {"system": "urn:oid:2.999.1", "value": number}
    return {"resourceType": "Patient", "id": patient, "identifier": [identifier]}


def bundle(*resources):
    entries = [{"resource": resource} for resource in resources]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries}


def read(content, **site):
    if isinstance(content, dict | list):
        content = json.dumps(content)
    data = content.encode() if isinstance(content, str) else content
    return read_results(data, {"default": Site(**site)})


def only(content, **site):
    delivery = read(content, **site)
    assert delivery.faults == []
    (result,) = delivery.results
    return result


def values(result):
    return {each.analyte: each.value for each in result.observations}
