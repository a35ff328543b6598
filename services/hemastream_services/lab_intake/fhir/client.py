"""The one FHIR server that is ever asked for anything: that of `poll_url`."""

import re
import ssl
from contextlib import suppress
from functools import cached_property

import httpx

from hemastream.errors import InputError, UnavailableError
from hemastream.labs.intake.fhir.bundle import MAX_DOCUMENT_BYTES, Json, parse_json
from hemastream_services.lab_intake.settings import IntakeSettings

_RESOURCE = re.compile(
    r"(Observation|DiagnosticReport|Patient|Encounter|Specimen)/(?!\.+$)[A-Za-z0-9_.-]{1,64}"
)
_NOT_THERE = (httpx.codes.NOT_FOUND, httpx.codes.GONE)


class FhirServer:
    def __init__(self, settings: IntakeSettings) -> None:
        self._settings = settings
        self.base = str(settings.poll_url).rstrip("/")

    @cached_property
    def client(self) -> httpx.Client:
        """It follows no redirect. The poller and the endpoint's threads share it."""
        headers = {"Accept": "application/fhir+json", "Cache-Control": "no-cache"}
        if token := self._settings.poll_token:
            headers["Authorization"] = f"Bearer {token.get_secret_value()}"
        verify = ssl.create_default_context(cafile=self._settings.poll_ca)
        return httpx.Client(headers=headers, verify=verify, timeout=20)

    def close(self) -> None:
        """The next request makes a new client, which reads `poll_ca` again."""
        if client := vars(self).pop("client", None):
            client.close()

    def fetch(self, server: str, name: str) -> Json:
        """Nothing if it is not there. Another server's id would be another record here."""
        if server not in ("", self.base) or not _RESOURCE.fullmatch(name):
            return {}
        kind = name.partition("/")[0]
        try:
            with self.client.stream("GET", f"{self.base}/{name}") as response:
                if response.status_code == httpx.codes.OK:
                    return as_resource(limited_body(response), kind)
        except httpx.HTTPError as error:
            raise UnavailableError(unreachable(error)) from error
        if response.status_code in _NOT_THERE:
            return {}
        if is_worth_retrying(response):
            raise UnavailableError(f"The FHIR server answered {response.status_code}.")
        if kind in ("Observation", "DiagnosticReport"):
            raise InputError(f"The FHIR server answered {response.status_code} for '{name}'.")
        return {}  # A token that may not read patients must not cost the result.


def is_worth_retrying(response: httpx.Response) -> bool:
    return response.status_code == httpx.codes.TOO_MANY_REQUESTS or response.is_server_error


def unreachable(error: httpx.HTTPError) -> str:
    return f"The FHIR server cannot be reached ({type(error).__name__})."


def limited_body(response: httpx.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_DOCUMENT_BYTES:
            raise UnavailableError("An answer from the FHIR server is too large.")
    return bytes(body)


def as_resource(body: bytes, kind: str) -> Json:
    with suppress(InputError):
        resource = parse_json(body)
        if isinstance(resource, dict) and resource.get("resourceType") == kind:
            return resource
    raise UnavailableError(f"The FHIR server's answer is no {kind}.")
