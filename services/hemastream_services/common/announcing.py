"""Tells the console which settings are in force, so that it can show and audit their changes."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from hemastream.errors import UnavailableError
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.storage.outbox import Outbox
from hemastream_schemas.base import content_id
from hemastream_schemas.settings import SettingsInForce

CHECK_EVERY_SECONDS = 1


def announce(outbox: Outbox, in_force: Callable[[], dict[str, str]], loop: Loop) -> None:
    announced = None
    while loop.running():
        with suppress(UnavailableError):  # The stage reports a model that cannot be loaded.
            if (values := in_force()) != announced:
                service, now = outbox.sender, datetime.now(UTC)
                message_id = content_id("settings", service, values, now)
                outbox.publish(
                    SettingsInForce(id=message_id, service=service, values=values, at=now)
                )
                announced = values
        loop.sleep(CHECK_EVERY_SECONDS)
