"""What every message has: a version, an id derived from its content, and a key."""

from abc import abstractmethod
from functools import lru_cache
from hashlib import sha256
from typing import Literal, Self

import orjson
from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """An immutable value. Unknown fields are ignored, so a newer sender may add some."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    def __copy__(self) -> Self:
        """What `model_copy` calls, in a third of pydantic's time: a record has only its fields."""
        copy, fill = object.__new__(type(self)), object.__setattr__
        fill(copy, "__dict__", self.__dict__.copy())
        fill(copy, "__pydantic_fields_set__", self.__pydantic_fields_set__.copy())
        fill(copy, "__pydantic_extra__", None)
        fill(copy, "__pydantic_private__", None)
        return copy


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
        return _patient_key(self.authority, self.id)

    def may_be(self, other: "Patient") -> bool:
        """A cytometer seldom knows the id's authority."""
        return self.id == other.id and len({self.authority, other.authority} - {""}) < 2


@lru_cache(maxsize=2048)  # A batch asks for each of its keys several times.
def _patient_key(authority: str, patient_id: str) -> str:
    return content_id("patient", authority, patient_id)


def case_key(case_id: str) -> str:
    return content_id("case", case_id)
