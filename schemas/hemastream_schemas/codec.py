"""Messages as bytes: one line of JSON, then a newline and the raw payload if there is one."""

from functools import cache, reduce
from operator import or_
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from hemastream_schemas.base import Message
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_schemas.topics import Topic
from hemastream_schemas.tubes import EventChunk

_WITH_PAYLOAD = (EventChunk, DeadLetter)


def encode(message: Message) -> bytes:
    line = message.__pydantic_serializer__.to_json(message)
    return line + b"\n" + message.payload if isinstance(message, _WITH_PAYLOAD) else line


def decode(topic: Topic, value: bytes) -> Message:
    """Raises pydantic's ValidationError for anything that the topic does not carry."""
    if not any(message in _WITH_PAYLOAD for message in topic.messages):
        return _reader(topic).validate_json(value)
    line, _, payload = value.partition(b"\n")
    message = _reader(topic).validate_json(line)
    if isinstance(message, _WITH_PAYLOAD):
        return message.model_copy(update={"payload": payload})
    return message


@cache
def _reader(topic: Topic) -> TypeAdapter[Message]:
    any_of: Any = reduce(or_, topic.messages)
    return TypeAdapter(Annotated[any_of, Field(discriminator="kind")])
