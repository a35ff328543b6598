"""Notifies people of an outage, and pings an outside monitor while there is none.

It bypasses the delivery queue, because the database may be what has failed.
"""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import structlog

from hemastream.runtime.process.loops import Loop
from hemastream_schemas.base import content_id
from hemastream_services.alert_feed.delivery.channels import try_sending
from hemastream_services.alert_feed.delivery.channels.base import Channel, Notice
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.alert_feed.watchdog.checks import CheckResult
from hemastream_services.alert_feed.watchdog.outages import OutageReport, Outages

CHECK_EVERY_SECONDS = 2.0
RETRY_AFTER = timedelta(seconds=30)
PING_EVERY = timedelta(seconds=30)

_OUTAGE_TITLES = {
    "raised": "Hemastream FAULT: results may not be paged",
    "escalated": "Hemastream FAULT: results may still not be paged",
    "retracted": "Hemastream: the fault is over",
}
_OUTAGE_STEP = "Do not take silence as reassurance, and call whoever looks after Hemastream."
_RECOVERY_STEP = "Results are paged again. See the status page for any that could not be used."

log = structlog.get_logger()


class Watchdog:
    def __init__(
        self,
        policy: Policy,
        channels: Mapping[str, Channel],
        check: Callable[[], CheckResult],
        client: httpx.Client,
        state_file: Path,
    ) -> None:
        self._policy, self._channels, self._check, self._client = policy, channels, check, client
        self._state_file = state_file
        self._outages = Outages(timedelta(seconds=policy.settings.trouble_after_seconds))
        # A restart is the usual cure, and people must still hear that the outage is over.
        with suppress(OSError, ValueError):
            self._outages.latest = OutageReport.model_validate_json(state_file.read_bytes())
        self._retry_at = self._ping_at = datetime.min.replace(tzinfo=UTC)

    def run(self, loop: Loop) -> None:
        while loop.running():
            self.check_once(datetime.now(UTC))
            loop.sleep(CHECK_EVERY_SECONDS)

    def check_once(self, now: datetime) -> None:
        result, before = self._check(), self._outages.latest
        self._outages.observe(result.faults, now)
        if report := self._outages.latest:
            if report != before:
                log.warning("outage", reason=report.reason, faults=report.faults)
            if report != before or now >= self._retry_at:
                self._retry_at = now + RETRY_AFTER
                self._outages.mark_delivered(self._deliver(report))
        if (latest := self._outages.latest) and latest != before:
            with suppress(OSError):  # A full disk is itself a fault to report.
                self._state_file.write_text(latest.model_dump_json())
        if not result.faults and now >= self._ping_at:
            self._ping_at = now + PING_EVERY
            self._ping(result.unseen)

    def _deliver(self, report: OutageReport) -> frozenset[str]:
        """Returns the channels that have accepted it."""
        if report.is_over:
            return self._send(report, report.told - report.taken_by)
        if report.taken_by:
            return report.taken_by
        attempts = (self._send(report, group) for group in self._policy.outage_audiences())
        return next(filter(None, attempts), frozenset())

    def _send(self, report: OutageReport, names: Collection[str]) -> frozenset[str]:
        """To all at once, since the fault may be that one of them hangs."""
        notice = _notice(report, self._policy.settings.console_url)
        with ThreadPoolExecutor(len(names) or 1) as pool:
            attempts = {
                name: pool.submit(try_sending, channel, notice)
                for name, channel in self._channels.items()
                if name in names
            }
        failures = {name: why for name, attempt in attempts.items() if (why := attempt.result())}
        for name, failure in failures.items():
            log.warning("outage not reported", channel=name, error=failure)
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


def _notice(report: OutageReport, console_url: str) -> Notice:
    """The payload has an alert's fields, so that a webhook that pages for those does for this."""
    title, link = _OUTAGE_TITLES[report.reason], f"{console_url.rstrip('/')}/status"
    step = _RECOVERY_STEP if report.is_over else _OUTAGE_STEP
    faults = [f"{name}: {fault}" for name, fault in report.faults.items()]
    notice_id = content_id("bulletin", report.outage_id, report.revision)
    payload = report.model_dump(mode="json", include={"reason", "revision", "at", "faults"}) | {
        "schema_version": 1,
        "id": notice_id,
        "alert_id": report.outage_id,
        "action": "check_system",
        "urgent": not report.is_over,
        "escalations": report.reminders,
        "next_step": step,
        "merged_into": None,
    }
    return Notice(
        id=notice_id,
        title=title,
        text="\n".join([step, *faults, link]),
        payload=payload | {"title": title, "link": link},
        urgent=not report.is_over,
        alert_id=report.outage_id,
        raised_in=report.raised_in,
        ends_incident=report.is_over,
        formerly_raised_in=report.formerly_raised_in,
    )
