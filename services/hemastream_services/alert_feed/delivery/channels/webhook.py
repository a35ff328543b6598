"""A channel that posts JSON, signed as the Standard Webhooks specification says."""

import hmac
import time
from base64 import b64decode, b64encode
from contextlib import suppress

import httpx
import orjson
from pydantic import SecretStr

from hemastream.runtime.delivery.sender import DeliveryError
from hemastream_services.alert_feed.delivery.channels.base import (
    TIMEOUT_SECONDS,
    Channel,
    Notice,
)

ENCODED_SECRET = "whsec_"


def open_webhook(url: SecretStr, secret: SecretStr) -> Channel:
    key = _signing_key(secret.get_secret_value())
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
