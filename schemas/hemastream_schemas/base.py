"""What every message has: a version, an id derived from its content, and a key."""

from abc import abstractmethod
from hashlib import sha256
from typing import Literal

import orjson
from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """An immutable value. Unknown fields are ignored, so a newer sender may add some."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Message(Record):
    """A record that travels on a topic. Each subclass adds a literal `kind`."""

    schema_version: Literal[1] = 1
    id: str
    """Derived from content and model version, so that a repeat has the same id."""

    @property
    @abstractmethod
    def key(self) -> str:
        """Messages with one key stay in order and share a stage's state. Always a hash."""


def content_id(*parts: object) -> str:
    """A stable 128-bit id for JSON-like values and records."""
    canonical = orjson.dumps(parts, default=_fields_of, option=orjson.OPT_SORT_KEYS)
    return sha256(canonical).hexdigest()[:32]


def _fields_of(record: BaseModel) -> dict[str, object]:
    return record.model_dump(mode="json")


class Patient(Record):
    """An id means nothing without the authority that issued it."""

    id: str
    authority: str = ""

    @property
    def key(self) -> str:
        return content_id("patient", self.authority, self.id)

    def may_be(self, other: "Patient") -> bool:
        """A cytometer seldom knows the id's authority."""
        return self.id == other.id and len({self.authority, other.authority} - {""}) < 2


def case_key(case_id: str) -> str:
    return content_id("case", case_id)
