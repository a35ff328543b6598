"""Input that could not be used, kept with the reason."""

from datetime import datetime
from hashlib import sha256
from typing import Literal, Self

from pydantic import AwareDatetime, Field

from hemastream_schemas.base import Message, content_id

MAX_PAYLOAD_BYTES = 1_500_000
MAX_REASON_CHARS = 2_000
MAX_SUBJECT_CHARS = 200


class DeadLetter(Message):
    kind: Literal["dead_letter"] = "dead_letter"
    stage: str
    reason: str
    topic: str | None = None
    """Where the message came from; None for a file or a delivery from outside."""
    source: str = ""
    """The file or interface, for input from outside."""
    subject: str = ""
    """The key of the case or patient, where it is known."""
    truncated: bool = False
    """The input was larger than a message may be, and `payload` is only its start."""
    failed_at: AwareDatetime
    payload: bytes = Field(default=b"", exclude=True, repr=False)
    """The original bytes. They travel raw, after the JSON and a newline."""

    @property
    def key(self) -> str:
        return self.subject or self.id

    @staticmethod
    def id_of(stage: str, source: str, subject: str, payload_sha256: str) -> str:
        return content_id(stage, _storable(source), subject, payload_sha256)

    @classmethod
    def of(
        cls,
        payload: bytes,
        *,
        stage: str,
        reason: str,
        failed_at: datetime,
        topic: str | None = None,
        source: str = "",
        subject: str = "",
    ) -> Self:
        reason, source, subject = map(_storable, (reason, source, subject[:MAX_SUBJECT_CHARS]))
        return cls(
            id=cls.id_of(stage, source, subject, sha256(payload).hexdigest()),
            stage=stage,
            reason=reason[:MAX_REASON_CHARS],
            topic=topic,
            source=source,
            subject=subject,
            truncated=len(payload) > MAX_PAYLOAD_BYTES,
            failed_at=failed_at,
            payload=payload[:MAX_PAYLOAD_BYTES],
        )


class DeadLetterSuperseded(Message):
    """The letter's file has been read since, or its correction has a letter of its own."""

    kind: Literal["dead_letter_superseded"] = "dead_letter_superseded"
    letter_id: str
    at: AwareDatetime

    @property
    def key(self) -> str:
        return self.letter_id

    @classmethod
    def of(cls, letter_id: str, at: datetime) -> Self:
        return cls(id=content_id("superseded", letter_id, at), letter_id=letter_id, at=at)


def _storable(text: str) -> str:
    """A foreign key or file name may hold what neither JSON nor PostgreSQL accepts."""
    return text.encode(errors="replace").decode().replace("\0", "?")
