"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A misspelt setting is refused, since ignoring it could silence an alert."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
