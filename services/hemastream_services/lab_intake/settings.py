"""The `[intake]` settings."""

from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    Field,
    FilePath,
    HttpUrl,
    IPvAnyNetwork,
    PositiveFloat,
    SecretStr,
    model_validator,
)

from hemastream.errors import InputError
from hemastream.labs.intake.vocabulary.site import Site, site_for
from hemastream_services.common.section import Section

Port = Annotated[int, Field(ge=1, le=65535)]
Token = Annotated[SecretStr, Field(min_length=16)]

_LOOPBACK = (ip_network("127.0.0.0/8"), ip_network("::1/128"))


class IntakeSettings(Section):
    folder: Path | None = None
    """By default `inbox/labs` in the data folder."""
    quiet_seconds: PositiveFloat = 0.5
    """How long a file must stay unchanged before it is read."""
    patience_seconds: PositiveFloat = 10
    """The same for a file that looks unfinished."""
    sites: dict[str, Site] = Field(default_factory=dict)
    """By sending facility or application, subfolder, `fhir`, `poll` or `default`."""
    store_names: bool = True
    """Whether patients' names are kept. Otherwise they are dropped as a delivery is read."""
    feed_silence_minutes: Annotated[float, Field(ge=0, le=7 * 24 * 60)] = 120
    """How much of its usual sending time a feed may miss before that is a fault. 0 is off."""

    tls_certificate: FilePath | None = None
    """Turns on TLS for MLLP and for FHIR over HTTP."""
    tls_private_key: FilePath | None = None

    mllp_enabled: bool = True
    mllp_host: str = "127.0.0.1"
    mllp_port: Port = 2575
    mllp_allowed_senders: tuple[IPvAnyNetwork, ...] = _LOOPBACK
    """Addresses or networks that may connect."""
    mllp_client_ca: FilePath | None = None
    """Senders must also show a certificate that this authority signed."""
    mllp_commit_acks: bool = True
    """Answer as MSH-15 and MSH-16 ask. Otherwise each message gets one AA, AE or AR."""

    fhir_token: Token | None = None
    """Turns on FHIR over HTTP. Senders present it as a bearer token."""
    fhir_host: str = "127.0.0.1"
    fhir_port: Port = 8480

    poll_url: HttpUrl | None = None
    """Turns on polling: the base address of a FHIR server."""
    poll_token: SecretStr | None = None
    poll_ca: FilePath | None = None
    """The authority that signed the server's certificate, if it is the hospital's own."""
    poll_seconds: PositiveFloat = 30
    poll_first_hours: PositiveFloat = 24
    """How far back the very first search goes."""
    poll_filter: dict[str, str] = Field(default_factory=dict)
    """More search parameters, such as `category = "laboratory"`."""
    poll_reports: bool = True
    """Search for DiagnosticReports too, whose conclusions may hold findings."""
    poll_events: bool = False
    """Search for Patients, Encounters and Conditions too."""
    poll_orders: bool = False
    """Search for ServiceRequests too."""

    def folder_in(self, data_dir: Path) -> Path:
        return self.folder or data_dir / "inbox" / "labs"

    def site_named(self, name: str) -> Site:
        """For a name that a person typed: a slip must not fall back to another site's settings."""
        if name.casefold() not in {"default", *map(str.casefold, self.sites)}:
            raise InputError(f"The settings have no site called '{name}'.")
        return site_for(self.sites, name)

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if (self.tls_private_key or self.mllp_client_ca) and not self.tls_certificate:
            raise ValueError("tls_private_key and mllp_client_ca need tls_certificate")
        url = self.poll_url
        is_remote = url and url.host not in ("localhost", "127.0.0.1", "[::1]")
        if url and url.scheme == "http" and is_remote and self.poll_token:
            raise ValueError("poll_url must use https, or poll_token would travel in clear")
        return self
