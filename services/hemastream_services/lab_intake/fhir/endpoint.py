"""FHIR over HTTP. A delivery is answered only once it is on disk."""

import asyncio
from hmac import compare_digest

import structlog
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from hemastream.errors import InputError
from hemastream.faults import Fault
from hemastream.labs.intake.fhir.bundle import parse_json
from hemastream.labs.intake.fhir.reader import read_fhir
from hemastream.labs.intake.results.arrival import Arrival, Outcomes
from hemastream.labs.intake.vocabulary.site import site_for
from hemastream.runtime.process.logs import describe_safely
from hemastream.runtime.storage.faults import is_transient
from hemastream_schemas.orders import OrderReceived
from hemastream_schemas.results import LabResult
from hemastream_services.lab_intake.fhir.poller import FhirPoller
from hemastream_services.lab_intake.publisher import IntakePublisher, summary

MAX_BODY_BYTES = 16 * 2**20
MAX_DELIVERIES_AT_ONCE = 16
BODY_SECONDS = 60
_SOURCE = "fhir"

log = structlog.get_logger()


def fhir_app(publisher: IntakePublisher, token: str, poller: FhirPoller | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    slots = asyncio.Semaphore(MAX_DELIVERIES_AT_ONCE)

    # A subscription delivers with PUT /fhir/Observation/123; others POST to the base or a type.
    @app.api_route("/fhir", methods=["POST"])
    @app.api_route("/fhir/{_:path}", methods=["POST", "PUT"])
    async def deliver(request: Request) -> JSONResponse:
        scheme, _, presented = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not compare_digest(presented.encode(), token.encode()):
            refusal = _answer(401, "error", "login", "A valid bearer token is needed.")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        try:
            async with asyncio.timeout(BODY_SECONDS), slots:
                body = await _body(request)
                if body is None:
                    limit = f"The limit is {MAX_BODY_BYTES >> 20} MiB."
                    return _answer(413, "error", "too-long", limit)
                if poller and not body.strip():
                    poller.wake()
                    return _answer(
                        202, "information", "informational", "The server will be searched."
                    )
                return await asyncio.to_thread(_store, publisher, body, poller)
        except Exception as error:
            if not is_transient(error) and not isinstance(error, ClientDisconnect):
                raise
            log.warning("FHIR delivery not stored", error=describe_safely(error))
            return _answer(503, "error", "transient", "Not stored. Send it again.")

    return app


async def _body(request: Request) -> bytes | None:
    """None as soon as it proves too large."""
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return None
    return bytes(body)


def _store(publisher: IntakePublisher, body: bytes, poller: FhirPoller | None) -> JSONResponse:
    def read(arrival: Arrival) -> Outcomes:
        if not body.strip():
            raise InputError(
                "The body is empty. Have the subscription send whole resources, or set poll_url."
            )
        fetch = poller.client.fetch if poller else None
        site = site_for(publisher.sites, _SOURCE)
        return read_fhir(parse_json(body), site, arrival, _SOURCE, fetch)

    reading = publisher.publish(_SOURCE, body, read)
    if reading.error:
        status = 400 if isinstance(reading.error, InputError) else 500
        return _answer(status, "error", "invalid", reading.refusal)
    outcomes = reading.outcomes
    results = [outcome for outcome in outcomes if isinstance(outcome, LabResult)]
    faults = [outcome for outcome in outcomes if isinstance(outcome, Fault)]
    analytes = {each.analyte for result in results for each in result.observations}
    orders = {outcome.id for outcome in outcomes if isinstance(outcome, OrderReceived)}
    if faults and not orders and analytes <= {"Count_unusable"}:
        return _answer(422, "error", "processing", summary(faults))
    remarks = [*map(str, faults), *(text for result in results for text in result.left_out)]
    stored = f"Values stored: {sum(len(result.observations) for result in results)}."
    stored += f" Orders stored: {len(orders)}." if orders else ""
    severity = "warning" if remarks else "information"
    return _answer(200, severity, "informational", "\n".join([stored, *remarks[:20]]))


def _answer(status: int, severity: str, code: str, text: str) -> JSONResponse:
    issue = {"severity": severity, "code": code, "diagnostics": text}
    outcome = {"resourceType": "OperationOutcome", "issue": [issue]}
    return JSONResponse(outcome, status, media_type="application/fhir+json")
