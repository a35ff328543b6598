"""A page that only shows that its channel works. It bypasses the queue, and the silent mode."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

from hemastream_schemas.base import content_id
from hemastream_services.alert_feed.delivery.channels import open_channels, try_sending
from hemastream_services.alert_feed.delivery.channels.base import Notice
from hemastream_services.alert_feed.policy import Policy

TITLE = "Hemastream TEST: this is not about a patient"
STEP = "This is a test page. Tell whoever sent it that it arrived. Nothing else is needed."


def send_test_pages(policy: Policy) -> dict[str, str | None]:
    """By channel, why it failed, or None if it took the page."""
    channels, now = open_channels(policy), datetime.now(UTC)
    page_id, link = content_id("test page", now), policy.settings.console_url
    # As urgent as a real page and with its fields, so that it takes the same way to the pager.
    payload = {
        "schema_version": 1,
        "id": page_id,
        "alert_id": page_id,
        "revision": 1,
        "reason": "raised",
        "action": "test",
        "urgent": True,
        "escalations": 0,
        "next_step": STEP,
        "at": now.isoformat(),
        "merged_into": None,
        "title": TITLE,
        "link": link,
    }
    notice = Notice(page_id, TITLE, f"{STEP}\n{link}", payload, True, page_id, 1, None, False)
    with ThreadPoolExecutor() as pool:
        failures = pool.map(partial(try_sending, notice=notice), channels.values())
        return dict(zip(channels, failures, strict=True))
