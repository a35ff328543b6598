"""The settings that decide who is paged, as each service finds them. None is a secret."""

from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.base import Message, content_id


class SettingsInForce(Message):
    """Sent when a service starts, and whenever one of the values changes."""

    kind: Literal["settings_in_force"] = "settings_in_force"
    service: str
    values: dict[str, str]
    at: AwareDatetime

    @property
    def key(self) -> str:
        return content_id("settings", self.service)
