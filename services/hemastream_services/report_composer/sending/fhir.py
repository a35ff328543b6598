"""Puts a DiagnosticReport on a FHIR server. A repeat puts the same bytes in the same place."""

import logging
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress

import httpx
import orjson

from hemastream.flow.report.exports.fhir import Json, to_fhir
from hemastream.runtime.delivery.sender import DeliveryError, RefusedError
from hemastream_schemas.base import content_id
from hemastream_schemas.reports import Report
from hemastream_services.report_composer.receivers import Receiver
from hemastream_services.report_composer.sending.queue import filed_as

REVISION_SYSTEM = "urn:hemastream:report"
MAX_ANSWER_BYTES = 2**16
_MEDIA_TYPE = "application/fhir+json"
# These say nothing of the report: the token is wrong, or the server is busy.
_NO_REFUSALS = {401, 403, 407, 408, 425, 429}

# It logs the address of each request.
logging.getLogger("httpx").setLevel(logging.CRITICAL + 1)


def put_report(receiver: Receiver, facility: str, report: Report, pdf: bytes | None) -> None:
    resource = resource_for(report, facility, receiver.patient_systems, pdf)
    url = f"{str(receiver.url).rstrip('/')}/DiagnosticReport/{resource['id']}"
    headers = {"content-type": _MEDIA_TYPE, "accept": _MEDIA_TYPE, "prefer": "return=minimal"}
    if receiver.token:
        headers["authorization"] = f"Bearer {receiver.token.get_secret_value()}"
    try:
        with httpx.stream(
            "PUT",
            url,
            content=orjson.dumps(resource),
            headers=headers,
            timeout=receiver.timeout_seconds,
            verify=receiver.tls() if receiver.uses_tls else False,
        ) as answer:
            _check(answer, receiver.timeout_seconds)
    except (httpx.HTTPError, OSError) as error:
        raise DeliveryError(f"The receiver gave no answer ({type(error).__name__}).") from None


def resource_for(
    report: Report, facility: str, patient_systems: Mapping[str, str], pdf: bytes | None
) -> Json:
    """A case's revisions replace one another, but never the report of another patient."""
    patient = report.filed_under
    assert patient
    resource = to_fhir(report)
    resource["id"] = content_id(facility, filed_as(report))
    del resource["meta"]["versionId"]  # The server numbers its own versions.
    resource["identifier"].append({"system": REVISION_SYSTEM, "value": report.id})
    if system := patient_systems.get(patient.authority):
        for part in (resource, *resource.get("contained", ())):
            if identifier := part.get("subject", {}).get("identifier"):
                identifier["system"] = system
    if pdf:
        attachment = {"contentType": "application/pdf", "data": b64encode(pdf).decode()}
        resource["presentedForm"] = [attachment]
    return resource


def _check(answer: httpx.Response, seconds: float) -> None:
    status = answer.status_code
    said = f"The receiver answered HTTP {status}."
    if answer.is_client_error and status not in _NO_REFUSALS:
        raise RefusedError(said, _explanation(answer, seconds))
    # 202 promises nothing, and a redirect is not followed.
    if status not in (200, 201, 204):
        raise DeliveryError(said)
    if "html" in answer.headers.get("content-type", ""):
        raise DeliveryError("The receiver answered with a web page, so it is no FHIR server.")


def _explanation(answer: httpx.Response, seconds: float) -> str:
    """From its OperationOutcome, if it has one."""
    body, give_up_at = b"", time.monotonic() + seconds
    for chunk in answer.iter_bytes():
        body += chunk
        if len(body) > MAX_ANSWER_BYTES or time.monotonic() > give_up_at:
            break
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        issues = orjson.loads(body)["issue"]
        said = (each.get("diagnostics") or each.get("details", {}).get("text") for each in issues)
        return " ".join(filter(None, said))
    return ""
