"""Who is told about which action, and how soon it escalates."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from pydantic import SecretStr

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

    @classmethod
    def of(cls, settings: AlertSettings) -> Self:
        return cls(
            settings,
            named_urls("first-line", settings.apprise_urls),
            named_urls("escalation", settings.escalation_urls),
            named_urls("review", settings.review_urls),
        )

    def is_urgent(self, action: Action) -> bool:
        if action == "order_coagulation":
            return self.settings.order_coagulation == "urgent"
        return action == "apl_alert"

    def patience(self, action: Action) -> timedelta:
        if self.is_urgent(action):
            return timedelta(minutes=self.settings.escalate_after_minutes)
        return timedelta(minutes=self.settings.review_within_minutes)

    def audience(self, action: Action, *, escalated: bool = False) -> set[str]:
        """If the usual group has no channel, another is told rather than nobody."""
        usual = self.first_line if self.is_urgent(action) else self.review
        channels = set(usual or self.first_line or self.escalation or self.review)
        if escalated:
            channels.update(self.escalation)
        if self.settings.webhook_url:
            channels.add(WEBHOOK)
        return channels
