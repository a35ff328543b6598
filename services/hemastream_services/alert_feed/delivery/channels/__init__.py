"""The paging channels. An address may hold a password, so no error here quotes one.

To add one that Apprise lacks, write a module like `webhook.py` that returns a `base.Channel`, open
it in `open_channels`, give it a setting in `AlertSettings`, and put its name in a `Policy` group.
"""

import logging

from pydantic import SecretStr

from hemastream.runtime.delivery.sender import failure_of
from hemastream_services.alert_feed.delivery.channels.base import Channel, Notice
from hemastream_services.alert_feed.delivery.channels.webhook import open_webhook
from hemastream_services.alert_feed.policy import WEBHOOK, Policy


def open_channels(policy: Policy) -> dict[str, Channel]:
    # These libraries log the addresses that they call.
    for library in ("apprise", "httpx", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    channels = {name: _apprise(url) for name, url in policy.apprise_urls.items()}
    if (url := policy.settings.webhook_url) and (secret := policy.settings.webhook_secret):
        channels[WEBHOOK] = open_webhook(url, secret)
    return channels


def try_sending(channel: Channel, notice: Notice) -> str | None:
    """Returns why it failed."""
    failure = failure_of(lambda: channel.send(notice))
    return str(failure) if failure else None


def _apprise(url: SecretStr) -> Channel:
    # It loads over a hundred plug-ins, which a site without such channels need not wait for.
    from hemastream_services.alert_feed.delivery.channels.apprise import open_apprise

    return open_apprise(url.get_secret_value())
