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


class RequestError(UnavailableError):
    def __init__(self, what: str, response: httpx.Response | None = None) -> None:
        super().__init__(f"The FHIR server {what}.")
        self.status = response.status_code if response else None
        self.retry_after = response.headers.get("retry-after", "") if response else ""
        self.is_transient = (
            not response or response.is_server_error or self.status == httpx.codes.TOO_MANY_REQUESTS
        )


class FhirClient:
    def __init__(self, settings: IntakeSettings) -> None:
        self._settings = settings
        self.base = str(settings.poll_url).rstrip("/")

    @cached_property
    def _http(self) -> httpx.Client:
        """It follows no redirect. The poller and the endpoint's threads share it."""
        headers = {"Accept": "application/fhir+json", "Cache-Control": "no-cache"}
        if token := self._settings.poll_token:
            headers["Authorization"] = f"Bearer {token.get_secret_value()}"
        verify = ssl.create_default_context(cafile=self._settings.poll_ca)
        return httpx.Client(headers=headers, verify=verify, timeout=20)

    def close(self) -> None:
        """The next request makes a new client, which reads `poll_ca` again."""
        if client := vars(self).pop("_http", None):
            client.close()

    def fetch(self, server: str, name: str) -> Json:
        """Nothing if it is not there. Another server's id would be another record here."""
        if server not in ("", self.base) or not _RESOURCE.fullmatch(name):
            return {}
        kind = name.partition("/")[0]
        try:
            return as_resource(self.get(f"{self.base}/{name}"), kind)
        except RequestError as error:
            if error.is_transient:
                raise
            if kind in ("Observation", "DiagnosticReport") and error.status not in _NOT_THERE:
                raise InputError(f"The FHIR server answered {error.status} for '{name}'.") from None
            return {}  # A token that may not read patients must not cost the result.

    def get(self, url: httpx.URL | str) -> bytes:
        body = bytearray()
        try:
            with self._http.stream("GET", url) as response:
                if response.status_code != httpx.codes.OK:
                    raise RequestError(f"answered {response.status_code}", response)
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_DOCUMENT_BYTES:
                        raise UnavailableError("An answer from the FHIR server is too large.")
        except httpx.HTTPError as error:
            raise RequestError(f"cannot be reached ({type(error).__name__})") from error
        return bytes(body)


def as_resource(body: bytes, kind: str) -> Json:
    with suppress(InputError):
        resource = parse_json(body)
        if isinstance(resource, dict) and resource.get("resourceType") == kind:
            return resource
    raise UnavailableError(f"The FHIR server's answer is no {kind}.")
