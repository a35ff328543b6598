"""The ways out. An address may hold a password, so no error here quotes one."""

import hmac
import logging
import time
from base64 import b64decode, b64encode
from contextlib import suppress

import httpx
import orjson
from pydantic import SecretStr

from hemastream.runtime.process.logs import describe_safely
from hemastream_services.alert_feed.delivery.channels.base import (
    TIMEOUT_SECONDS,
    Channel,
    DeliveryError,
    Notice,
)
from hemastream_services.alert_feed.policy import WEBHOOK, Policy

ENCODED_SECRET = "whsec_"


def open_channels(policy: Policy) -> dict[str, Channel]:
    # These libraries log the addresses that they call.
    for library in ("apprise", "httpx", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    channels = {name: _apprise(url) for name, url in policy.apprise_urls.items()}
    if (url := policy.settings.webhook_url) and (secret := policy.settings.webhook_secret):
        channels[WEBHOOK] = _webhook(url, _signing_key(secret.get_secret_value()))
    return channels


def try_sending(channel: Channel, notice: Notice) -> str | None:
    """Returns why it failed."""
    try:
        channel.send(notice)
    except DeliveryError as error:
        return str(error)
    except Exception as error:  # One notice must not hold up the others.
        return f"Unexpected {describe_safely(error)}."
    return None


def _apprise(url: SecretStr) -> Channel:
    # It loads over a hundred plug-ins, which a site without such channels need not wait for.
    from hemastream_services.alert_feed.delivery.channels.apprise import open_apprise

    return open_apprise(url.get_secret_value())


def _webhook(url: SecretStr, key: bytes) -> Channel:
    client = httpx.Client(timeout=TIMEOUT_SECONDS)

    def send(notice: Notice) -> None:
        body = orjson.dumps(notice.payload)
        headers = {"content-type": "application/json", **_signed(notice.id, body, key)}
        try:
            # As a stream, so that an endless answer is never read.
            with client.stream(
                "POST", url.get_secret_value(), content=body, headers=headers
            ) as got:
                if not got.is_success:
                    raise DeliveryError(f"The webhook answered HTTP {got.status_code}.")
        except httpx.HTTPError as error:
            raise DeliveryError(f"The webhook gave no answer ({type(error).__name__}).") from None

    return Channel(send)


def _signing_key(secret: str) -> bytes:
    """Standard Webhooks writes a key as `whsec_` and base64. Any other secret is the key itself."""
    if secret.startswith(ENCODED_SECRET):
        with suppress(ValueError):
            return b64decode(secret.removeprefix(ENCODED_SECRET) + "==") or secret.encode()
    return secret.encode()


def _signed(message_id: str, body: bytes, key: bytes) -> dict[str, str]:
    timestamp = str(int(time.time()))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
