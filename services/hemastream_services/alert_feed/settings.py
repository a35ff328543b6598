"""The `[alerts]` settings."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from hemastream_services.section import Section


def _listed(value: object) -> object:
    return value.split() if isinstance(value, str) else value


# Being optional lets a variable hold URLs between spaces, as well as a JSON list.
Urls = Annotated[tuple[SecretStr, ...] | None, BeforeValidator(_listed)]
Minutes = Annotated[float, Field(gt=0, le=7 * 24 * 60)]


class AlertSettings(Section):
    console_url: str = "http://127.0.0.1:8000"
    """Where those who are paged reach the console. Unless set, it follows `[console]`."""

    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    apprise_urls: Urls = None
    """The first line: told at once."""
    escalation_urls: Urls = None
    """Told as well, once nobody has acknowledged in time."""
    review_urls: Urls = None
    """If set, told instead of the first line about what is not urgent."""

    order_coagulation: Literal["urgent", "routine"] = "urgent"
    """An APL alert is always urgent, and a leukaemia review never."""
    escalate_after_minutes: Minutes = 15
    review_within_minutes: Minutes = 240
    """The same timer for what is not urgent."""
    include_patient_details: bool = False
    """Let the patient's id and blood values out to the channels."""

    @field_validator("console_url", "webhook_url")
    @classmethod
    def _is_a_web_address(cls, value: str | SecretStr | None) -> str | SecretStr | None:
        url = value.get_secret_value() if isinstance(value, SecretStr) else value
        if url is not None and not _is_http(url):
            raise ValueError("it must be an address that starts with https:// or http://")
        return value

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
