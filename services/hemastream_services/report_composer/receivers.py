"""The `[reports.receivers.NAME]` settings."""

import ssl
from typing import Annotated, Self

from pydantic import AnyUrl, Field, FilePath, SecretStr, UrlConstraints, model_validator

from hemastream_services.common.section import Section

ReceiverName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")]
_Address = Annotated[
    AnyUrl, UrlConstraints(allowed_schemes=["mllp", "mllps", "http", "https"], host_required=True)
]


class Receiver(Section):
    url: _Address
    """`mllp://host:port` or, with TLS, `mllps://`; or the base address of a FHIR server."""
    preliminary: bool = False
    """Also send what nobody has signed, until the case's first signature."""
    attach_pdf: bool = True
    timeout_seconds: Annotated[float, Field(gt=0, le=15)] = 15
    """For each of connecting, sending and the answer, so that all three fit into a claim."""

    ca: FilePath | None = None
    """The authority that signed the receiver's certificate, if it is the hospital's own."""
    client_certificate: FilePath | None = None
    client_key: FilePath | None = None

    application: str = ""
    """MSH-5. Likewise `facility` is MSH-6."""
    facility: str = ""

    token: SecretStr | None = None
    patient_systems: dict[str, str] = Field(default_factory=dict)
    """The FHIR server's identifier system for each authority that issues patients' ids."""

    @property
    def is_fhir(self) -> bool:
        return self.url.scheme in ("http", "https")

    @property
    def uses_tls(self) -> bool:
        return self.url.scheme in ("mllps", "https")

    def tls(self) -> ssl.SSLContext:
        """Read for each attempt, so that a renewed certificate needs no restart."""
        context = ssl.create_default_context(cafile=self.ca)
        if self.client_certificate:
            context.load_cert_chain(self.client_certificate, self.client_key)
        return context

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        url = self.url
        if url.username or url.password or url.query or url.fragment:
            raise ValueError("url must hold no password, query or fragment")
        if not self.is_fhir and not url.port:
            raise ValueError("an MLLP url needs a port")
        if not self.is_fhir and (self.token or self.patient_systems):
            raise ValueError("token and patient_systems are for a FHIR server")
        if (self.ca or self.client_certificate) and not self.uses_tls:
            raise ValueError("ca and client_certificate need a url with mllps or https")
        if self.client_key and not self.client_certificate:
            raise ValueError("client_key needs client_certificate")
        if self.token and not self.uses_tls and url.host not in ("localhost", "127.0.0.1", "[::1]"):
            raise ValueError("url must use https, or the token would travel in clear")
        return self
