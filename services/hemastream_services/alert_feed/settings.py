"""The `[alerts]` settings."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, field_validator, model_validator

from hemastream_services.alert_feed.routes import PagingRoute, Recipients, Urls

Minutes = Annotated[float, Field(gt=0, le=7 * 24 * 60)]


class AlertSettings(Recipients):
    mode: Literal["live", "silent"] = "live"
    """`silent` scores and lists, but pages nobody."""
    known_leukaemia_days: Annotated[float, Field(ge=0, le=3650)] = 180
    """For this long after a diagnosis, more of the same pages nobody. 0 turns that off."""
    console_url: str = "http://127.0.0.1:8000"
    """Where those who are paged reach the console. Unless set, it follows `[console]`."""

    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    routes: tuple[PagingRoute, ...] = ()
    """For each group of channels, the first route that applies and names that group is used."""
    timezone: ZoneInfo | None = None
    """Of the routes' days and hours. By default, this machine's."""
    webhook_gets_bench: bool = False
    """A webhook may lead to a pager, so it hears of the bench's work only if asked."""

    operations_urls: Urls = None
    """If set, told instead of the first line when results may not be paged."""
    trouble_after_seconds: Annotated[float, Field(gt=0, le=3600)] = 30
    """How long a fault must last before people are told, and be gone before it is over."""
    heartbeat_url: SecretStr | None = None
    """Fetched for as long as a result would be paged."""
    probe_urls: dict[Literal["lab-intake", "aipal-scorer"], str] = Field(default_factory=dict)
    """The `/readyz` of each service that has a database of its own."""

    order_coagulation: Literal["urgent", "routine"] = "urgent"
    """An APL alert is always urgent, and a leukaemia review never."""
    escalate_after_minutes: Minutes = 15
    review_within_minutes: Minutes = 240
    """The same timer for what is not urgent."""
    include_patient_details: bool = False
    """Let the patient's id, name, whereabouts and blood values out to the channels."""

    @field_validator("console_url", "webhook_url", "heartbeat_url")
    @classmethod
    def _is_a_web_address(cls, value: str | SecretStr | None) -> str | SecretStr | None:
        url = value.get_secret_value() if isinstance(value, SecretStr) else value
        if url is not None and not _is_http(url):
            raise ValueError("it must be an address that starts with https:// or http://")
        return value

    @field_validator("probe_urls")
    @classmethod
    def _are_web_addresses(cls, urls: dict[str, str]) -> dict[str, str]:
        for url in urls.values():
            cls._is_a_web_address(url)
        return urls

    @model_validator(mode="after")
    def _routes_leave_nobody_out(self) -> Self:
        if len({route.name for route in self.routes}) < len(self.routes):
            raise ValueError("each route needs a name of its own")
        if self.routes and not (self.apprise_urls or self.webhook_url):
            raise ValueError("routes need apprise_urls or webhook_url, for patients whom none fits")
        return self

    @model_validator(mode="after")
    def _signs_its_webhook(self) -> Self:
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("webhook_url needs a webhook_secret to sign with")
        return self


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # Its text could quote a password.
        return False
