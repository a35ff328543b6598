"""Who is notified about which action, and how soon it escalates."""

from datetime import datetime, timedelta

from pydantic import SecretStr

from hemastream_schemas.alerts import audience_of
from hemastream_schemas.assessments import Action
from hemastream_services.alert_feed.settings import AlertSettings

WEBHOOK = "webhook"


class Policy:
    """The channels' names, in groups. See `AlertSettings` for what each group is for."""

    def __init__(self, settings: AlertSettings) -> None:
        self.settings = settings
        self.apprise_urls: dict[str, SecretStr] = {}
        self.first_line = self._group("first-line", settings.apprise_urls)
        self.escalation = self._group("escalation", settings.escalation_urls)
        self.review = self._group("review", settings.review_urls)
        self.bench = self._group("bench", settings.bench_urls)
        self.operations = self._group("operations", settings.operations_urls)
        self.webhook = {WEBHOOK} if settings.webhook_url else set()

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

    def audience(self, action: Action, *, escalated: bool = False) -> set[str]:
        """If the usual doctors have no channel, another group is told rather than nobody."""
        if audience_of(action) == "bench":
            return {*self.bench, *(self.webhook if self.settings.webhook_gets_bench else ())}
        usual = self.first_line if self.is_urgent(action) else self.review
        group = usual or self.first_line or self.escalation or self.review
        return {*group, *self.webhook, *(self.escalation if escalated else ())} or set(self.bench)

    def outage_audiences(self) -> list[set[str]]:
        """Each group is tried only if no channel of those before it works."""
        others = self.escalation | self.review | self.bench
        return [self.operations, self.first_line | self.webhook, others]
