"""Settings of the console."""

from pathlib import Path

from pydantic import Field, HttpUrl, PositiveFloat, PositiveInt

from hemastream_services.section import Section


class ConsoleSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    public_url: HttpUrl | None = None
    """Where people reach the console. Without it, only loopback names are answered."""
    certificate: Path | None = None
    private_key: Path | None = None
    session_hours: PositiveFloat = 16
    """A login outlasts a night shift."""
    silent_minutes: PositiveFloat = 60
    """The lab feed is called silent after this long without a result."""
    requests_per_minute: PositiveInt = 6_000
    """For each user, and for each address that has not logged in."""
    max_upload_megabytes: PositiveInt = 500
    """For all the files of one case."""

    @property
    def url(self) -> str:
        if self.public_url:
            return str(self.public_url).rstrip("/")
        host = "[::1]" if self.host == "::1" else "127.0.0.1"
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}"
