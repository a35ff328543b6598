"""The ways out. An address may hold a password, so no error here quotes one."""

import hmac
import logging
import time
from base64 import b64encode
from collections.abc import Callable
from typing import NamedTuple

import httpx
import orjson
from pydantic import SecretStr

from hemastream_schemas.alerts import Notification
from hemastream_services.alert_feed import wording
from hemastream_services.alert_feed.policy import WEBHOOK, Policy

TIMEOUT_SECONDS = 10


class Channel(NamedTuple):
    send: Callable[[Notification], None]
    fault: str = ""
    """Why it can never work. That is reported, but must not stop the other channels."""


class DeliveryError(Exception):
    """The text is safe to log and to store."""


def open_channels(policy: Policy) -> dict[str, Channel]:
    # These libraries log the addresses that they call.
    for library in ("apprise", "httpx", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    console_url = policy.settings.console_url
    urls = policy.first_line | policy.escalation | policy.review
    channels = {name: _apprise(url, console_url) for name, url in urls.items()}
    if (url := policy.settings.webhook_url) and (secret := policy.settings.webhook_secret):
        channels[WEBHOOK] = _webhook(url, secret, console_url)
    return channels


def _webhook(url: SecretStr, secret: SecretStr, console_url: str) -> Channel:
    client = httpx.Client(timeout=TIMEOUT_SECONDS)

    def send(notification: Notification) -> None:
        body = orjson.dumps(wording.payload(notification, console_url))
        headers = {"content-type": "application/json", **_signed(notification.id, body, secret)}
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


def _signed(message_id: str, body: bytes, secret: SecretStr) -> dict[str, str]:
    timestamp = str(int(time.time()))
    signed = f"{message_id}.{timestamp}.".encode() + body
    signature = hmac.digest(secret.get_secret_value().encode(), signed, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }


def _apprise(url: SecretStr, console_url: str) -> Channel:
    # It loads over a hundred plug-ins, which a site without such channels need not wait for.
    from apprise import Apprise, NotifyFormat, NotifyType

    service = Apprise()
    fault = "" if service.add(url.get_secret_value()) else "Apprise cannot use this channel's URL."

    def send(notification: Notification) -> None:
        if not service.notify(
            title=wording.title(notification),
            body=wording.text(notification, console_url),
            body_format=NotifyFormat.TEXT,
            notify_type=NotifyType.FAILURE if notification.urgent else NotifyType.INFO,
        ):
            raise DeliveryError(fault or "The service refused it or could not be reached.")

    return Channel(send, fault)
