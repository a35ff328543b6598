"""Tells people when results may not be paged, and an outside monitor for as long as they are.

It sends by itself, past the queue, because the database may be what has failed.
"""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import structlog

from hemastream.runtime.process.loops import Loop
from hemastream_services.alert_feed.delivery import wording
from hemastream_services.alert_feed.delivery.channels import try_sending
from hemastream_services.alert_feed.delivery.channels.base import Channel
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.alert_feed.watchdog.checks import Checkup
from hemastream_services.alert_feed.watchdog.outages import Bulletin, Outages

CHECK_EVERY_SECONDS = 2.0
RETRY_AFTER = timedelta(seconds=30)
PING_EVERY = timedelta(seconds=30)

log = structlog.get_logger()


class Watchdog:
    def __init__(
        self,
        policy: Policy,
        channels: Mapping[str, Channel],
        check: Callable[[], Checkup],
        client: httpx.Client,
        memory: Path,
    ) -> None:
        self._policy, self._channels, self._check, self._client = policy, channels, check, client
        self._memory = memory
        self._outages = Outages(timedelta(seconds=policy.settings.trouble_after_seconds))
        # A restart is the usual cure, and must not lose the word that it is over.
        with suppress(OSError, ValueError):
            self._outages.latest = Bulletin.model_validate_json(memory.read_bytes())
        self._retry_at = self._ping_at = datetime.min.replace(tzinfo=UTC)

    def run(self, loop: Loop) -> None:
        while loop.running():
            self.look(datetime.now(UTC))
            loop.sleep(CHECK_EVERY_SECONDS)

    def look(self, now: datetime) -> None:
        checkup, before = self._check(), self._outages.latest
        self._outages.observe(checkup.faults, now)
        if bulletin := self._outages.latest:
            if bulletin != before:
                log.warning("outage", reason=bulletin.reason, faults=bulletin.faults)
            if bulletin != before or now >= self._retry_at:
                self._retry_at = now + RETRY_AFTER
                self._outages.taken(self._spread(bulletin))
        if (latest := self._outages.latest) and latest != before:
            with suppress(OSError):  # A full disk is one of the things to tell of.
                self._memory.write_text(latest.model_dump_json())
        if not checkup.faults and now >= self._ping_at:
            self._ping_at = now + PING_EVERY
            self._ping(checkup.unseen)

    def _spread(self, bulletin: Bulletin) -> frozenset[str]:
        """Returns the channels that have it."""
        if bulletin.is_over:
            return self._send(bulletin, bulletin.told - bulletin.taken_by)
        if bulletin.taken_by:
            return bulletin.taken_by
        attempts = (self._send(bulletin, group) for group in self._policy.told_of_trouble())
        return next(filter(None, attempts), frozenset())

    def _send(self, bulletin: Bulletin, names: Collection[str]) -> frozenset[str]:
        """To all at once, since the fault may be that one of them hangs."""
        notice = wording.of_bulletin(bulletin, self._policy.settings.console_url)
        with ThreadPoolExecutor(len(names) or 1) as pool:
            attempts = {
                name: pool.submit(try_sending, channel, notice)
                for name, channel in self._channels.items()
                if name in names
            }
        failures = {name: why for name, attempt in attempts.items() if (why := attempt.result())}
        for name, failure in failures.items():
            log.warning("outage not told", channel=name, error=failure)
        return frozenset(attempts.keys() - failures)

    def _ping(self, unseen: Collection[str]) -> None:
        if (url := self._policy.settings.heartbeat_url) is None:
            return
        if unseen:
            log.warning("no heartbeat: name these in alerts.probe_urls", services=unseen)
        elif not self._policy.audience("apl_alert"):
            log.warning("no heartbeat: no channel would be paged")
        else:
            try:
                with self._client.stream("GET", url.get_secret_value()) as answer:
                    answer.raise_for_status()
            except httpx.HTTPError as error:
                log.warning("heartbeat not taken", error=type(error).__name__)
