"""Settings of the console."""

from typing import Annotated

from pydantic import Field, FilePath, HttpUrl, PositiveFloat, PositiveInt, field_validator

from hemastream_services.common.section import Section

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


class ConsoleSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    public_url: HttpUrl | None = None
    """Where people reach the console. Without it, only loopback names are answered."""
    certificate: FilePath | None = None
    private_key: FilePath | None = None
    session_hours: PositiveFloat = 16
    """A login outlasts a night shift."""
    silent_minutes: PositiveFloat = 60
    """The lab feed is called silent after this long without a result."""
    requests_per_minute: PositiveInt = 6_000
    """For each user, and for each address that has not logged in."""
    max_upload_megabytes: PositiveInt = 300
    """For all the files of one case."""

    diagnoses: tuple[Annotated[str, Field(min_length=1, max_length=80)], ...] = ()
    """The laboratory's own additions to the list from which a reviewer chooses."""

    @field_validator("public_url")
    @classmethod
    def _is_a_safe_origin(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and url.scheme != "https" and url.host not in LOOPBACK_NAMES:
            raise ValueError("it must use https, or passwords and results would travel in clear")
        if url and (url.path != "/" or url.query or url.fragment or url.username):
            raise ValueError("it must be only a scheme, a host and a port")
        return url

    @property
    def url(self) -> str:
        if self.public_url:
            return str(self.public_url).rstrip("/")
        host = "[::1]" if self.host == "::1" else "127.0.0.1"
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}"
