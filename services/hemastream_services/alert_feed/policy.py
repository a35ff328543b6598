"""Who is told about which action, and how soon it escalates."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from pydantic import SecretStr

from hemastream_schemas.alerts import audience_of
from hemastream_schemas.assessments import Action
from hemastream_services.alert_feed.settings import AlertSettings

WEBHOOK = "webhook"


def named_urls(role: str, urls: tuple[SecretStr, ...] | None) -> dict[str, SecretStr]:
    """Named by place, so that what waits for a mistyped address goes out once it is put right."""
    return {f"{role}-{place}": url for place, url in enumerate(urls or (), start=1)}


@dataclass(frozen=True)
class Policy:
    settings: AlertSettings
    first_line: dict[str, SecretStr]
    escalation: dict[str, SecretStr]
    review: dict[str, SecretStr]
    bench: dict[str, SecretStr]
    operations: dict[str, SecretStr]

    @classmethod
    def of(cls, settings: AlertSettings) -> Self:
        return cls(
            settings,
            named_urls("first-line", settings.apprise_urls),
            named_urls("escalation", settings.escalation_urls),
            named_urls("review", settings.review_urls),
            named_urls("bench", settings.bench_urls),
            named_urls("operations", settings.operations_urls),
        )

    @property
    def apprise_urls(self) -> dict[str, SecretStr]:
        return self.first_line | self.escalation | self.review | self.bench | self.operations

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
            return {*self.bench, *(self._webhook if self.settings.webhook_gets_bench else ())}
        usual = self.first_line if self.is_urgent(action) else self.review
        group = usual or self.first_line or self.escalation or self.review
        return {*group, *self._webhook, *(self.escalation if escalated else ())} or set(self.bench)

    def told_of_trouble(self) -> list[set[str]]:
        """Each group is tried only if no channel of those before it works."""
        return [
            set(self.operations),
            {*self.first_line, *self._webhook},
            {*self.escalation, *self.review, *self.bench},
        ]

    @property
    def _webhook(self) -> set[str]:
        return {WEBHOOK} if self.settings.webhook_url else set()
