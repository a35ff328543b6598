"""Who is notified about which action, and how soon it escalates."""

from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import SecretStr

from hemastream_schemas.alerts import audience_of
from hemastream_schemas.assessments import Action
from hemastream_schemas.patients import PatientDetails
from hemastream_services.alert_feed.routes import Recipients
from hemastream_services.alert_feed.settings import AlertSettings

WEBHOOK = "webhook"
_NO_DETAILS = PatientDetails()


class Groups(NamedTuple):
    """The names of some channels. See `Recipients` for what each group is for."""

    first_line: set[str]
    escalation: set[str]
    review: set[str]
    bench: set[str]


class Policy:
    def __init__(self, settings: AlertSettings) -> None:
        self.settings = settings
        self.silent = settings.mode == "silent"
        self.apprise_urls: dict[str, SecretStr] = {}
        self._usual = self._groups("", settings)
        self._routed = [(route, self._groups(f"{route.name}/", route)) for route in settings.routes]
        self.operations = self._group("operations", settings.operations_urls)
        self.webhook = {WEBHOOK} if settings.webhook_url else set()

    def _groups(self, prefix: str, recipients: Recipients) -> Groups:
        return Groups(
            self._group(f"{prefix}first-line", recipients.apprise_urls),
            self._group(f"{prefix}escalation", recipients.escalation_urls),
            self._group(f"{prefix}review", recipients.review_urls),
            self._group(f"{prefix}bench", recipients.bench_urls),
        )

    def _group(self, role: str, urls: tuple[SecretStr, ...] | None) -> set[str]:
        """Named by position, so that what waits for a mistyped URL goes out once that is fixed."""
        named = {f"{role}-{position}": url for position, url in enumerate(urls or (), start=1)}
        self.apprise_urls |= named
        return set(named)

    def is_urgent(self, action: Action) -> bool:
        if action == "order_coagulation":
            return self.settings.order_coagulation == "urgent"
        return action == "apl_alert"

    def deadline(self, action: Action, now: datetime) -> datetime | None:
        """When it escalates. The bench's work never does."""
        if audience_of(action) == "bench":
            return None
        if self.is_urgent(action):
            return now + timedelta(minutes=self.settings.escalate_after_minutes)
        return now + timedelta(minutes=self.settings.review_within_minutes)

    def audience(
        self,
        action: Action,
        details: PatientDetails | None = None,
        now: datetime | None = None,
        *,
        escalated: bool = False,
    ) -> set[str]:
        """If the usual doctors have no channel, another group is told rather than nobody."""
        if self.silent:
            return set()
        first_line, escalation, review, bench = self._groups_for(details or _NO_DETAILS, now)
        if audience_of(action) == "bench":
            return bench | (self.webhook if self.settings.webhook_gets_bench else set())
        usual = first_line if self.is_urgent(action) else review
        told = (usual or first_line or escalation or review) | self.webhook
        if escalated:
            # A route's pager may be the one that lies in a drawer.
            told |= escalation | (self._usual.escalation or self.audience(action))
        return told or set(bench)

    def _groups_for(self, details: PatientDetails, now: datetime | None) -> Groups:
        local_time = now and now.astimezone(self.settings.timezone)
        fitting = [groups for route, groups in self._routed if route.applies(details, local_time)]
        by_role = zip(*fitting, self._usual, strict=True)
        return Groups(*(next(filter(None, candidates), set()) for candidates in by_role))

    def outage_audiences(self) -> list[set[str]]:
        """Each group is tried only if no channel of those before it works."""
        if self.silent:
            return [self.operations]
        first_line = self._usual.first_line
        others = self.apprise_urls.keys() - first_line - self.operations
        return [self.operations, first_line | self.webhook, others]

    def in_force(self) -> dict[str, str]:
        """For the console and its audit, so without addresses."""
        settings = self.settings
        return {
            "mode": settings.mode,
            "channels": ", ".join(sorted({*self.apprise_urls, *self.webhook})),
            "pages for APL": ", ".join(sorted(self.audience("apl_alert"))),
            "order_coagulation": settings.order_coagulation,
            "known_leukaemia_days": f"{settings.known_leukaemia_days:g}",
        }
