"""A channel that goes through Apprise: mail, chat, and the on-call services that keep incidents.

Left to itself, Apprise files every patient under one incident or every notice under a new one.
So each notice sets the plug-in's key and action, whatever the URL says of them.
"""

from contextlib import suppress
from typing import Any

import requests
from apprise import Apprise, NotifyFormat, NotifyType
from apprise.plugins.jira import JIRA_API_LOOKUP
from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP

from hemastream.runtime.delivery.sender import DeliveryError
from hemastream_services.alert_feed.delivery.channels.base import Channel, Notice

REFUSED = "The service refused it or could not be reached."


def open_apprise(url: str) -> Channel:
    apprise = Apprise()
    if not apprise.add(url):
        return _unusable("Apprise cannot use this channel's URL.")
    return Channel(_SERVICES.get(type(apprise[0]).__name__, _Messages)(apprise).send)


def _unusable(fault: str) -> Channel:
    def send(_notice: Notice) -> None:
        raise DeliveryError(fault)

    return Channel(send, fault)


class _Messages:
    """A service to which each notice is a message of its own."""

    def __init__(self, apprise: Apprise) -> None:
        self._apprise = apprise
        plugin: Any = apprise[0]
        self._plugin = plugin
        self._requested = False
        # Each plug-in calls this just before a request. Some report success without making one.
        throttle = self._plugin.throttle

        def before_request(*arguments: Any, **options: Any) -> None:
            self._requested = True
            throttle(*arguments, **options)

        self._plugin.throttle = before_request

    def send(self, notice: Notice) -> None:
        self._notify(notice, NotifyType.FAILURE if notice.urgent else NotifyType.INFO)

    def _notify(self, notice: Notice, kind: NotifyType) -> None:
        self._requested = False
        if not self._apprise.notify(
            title=notice.title, body=notice.text, body_format=NotifyFormat.TEXT, notify_type=kind
        ):
            raise DeliveryError(REFUSED)
        if not self._requested:
            raise DeliveryError("Apprise made no request to the service.")


class _Incidents(_Messages):
    """A service that pages once for each key, until the incident with that key is closed."""

    def __init__(self, apprise: Apprise) -> None:
        super().__init__(apprise)
        self._plugin.action = "map"

    def send(self, notice: Notice) -> None:
        if notice.ends_incident:
            self._close(_incident(notice, notice.raised_in), notice)
            return
        self._set_incident(_incident(notice, notice.raised_in))
        self._notify(notice, NotifyType.FAILURE if notice.urgent else NotifyType.WARNING)
        if notice.formerly_raised_in is not None:
            # The page has gone out. An incident that stays open is no reason to send it again.
            with suppress(DeliveryError):
                self._close(_incident(notice, notice.formerly_raised_in), notice)

    def _close(self, incident: str, notice: Notice) -> None:
        self._set_incident(incident)
        self._notify(notice, NotifyType.SUCCESS)

    def _set_incident(self, incident: str) -> None:
        raise NotImplementedError


def _incident(notice: Notice, raised_in: int) -> str:
    """An alert that re-opens needs a new key, or it would not page again."""
    return f"{notice.alert_id}-{raised_in}"


class _PagerDuty(_Incidents):
    def _set_incident(self, incident: str) -> None:
        self._plugin.dedup = incident


class _Splunk(_Incidents):
    def _set_incident(self, incident: str) -> None:
        self._plugin.entity_id = incident
        self._plugin.mapping = self._plugin.splunk_message_map


class _Opsgenie(_Incidents):
    addresses: dict[Any, str] = OPSGENIE_API_LOOKUP

    def _set_incident(self, incident: str) -> None:
        self._plugin.alias, self._plugin.action = incident, "new"

    def _close(self, incident: str, notice: Notice) -> None:
        """Apprise closes only what it remembers opening, and reports success if that is nothing."""
        url = f"{self.addresses[self._plugin.region_name]}/{incident}/close"
        note = {"note": f"{notice.title}\n{notice.text}"}
        closed, _ = self._plugin._fetch(requests.post, url, note, {"identifierType": "alias"})
        if not closed:
            raise DeliveryError(REFUSED)


class _Jira(_Opsgenie):
    addresses = JIRA_API_LOOKUP


_SERVICES: dict[str, type[_Messages]] = {
    "NotifyPagerDuty": _PagerDuty,
    "NotifySplunk": _Splunk,
    "NotifyOpsgenie": _Opsgenie,
    "NotifyJira": _Jira,
}
