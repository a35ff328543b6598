"""Writes the JSON Schema of each message and the AsyncAPI document of the topics.

Run `python -m hemastream_services.app.specification [FOLDER]` after changing a message or a route.
"""

import json
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import CoreSchema

from hemastream.runtime.stages.service import Route
from hemastream_schemas.base import Message
from hemastream_schemas.topics import DEAD_LETTERS, TOPIC_OF, TOPICS, Topic
from hemastream_services.app.catalogue import ROUTES

Json = dict[str, Any]

ABOUT = (
    "Each message is one line of JSON. Its `kind` names its schema, and readers must ignore "
    "fields that they do not know. Delivery is at least once, and a repeat has the same `id`. "
    "The Kafka key is a hash of the case or patient, whose messages stay in order."
)
WITH_PAYLOAD = "The schema describes the first line. Raw bytes follow the first newline."


class _Draft7(GenerateJsonSchema):
    """The draft that every AsyncAPI tool reads."""

    def generate(self, schema: CoreSchema, mode: JsonSchemaMode = "validation") -> JsonSchemaValue:
        generated = super().generate(schema, mode)
        # Readers tell the messages of a topic apart by `kind`, so its default is for senders only.
        generated["required"].append("kind")
        definitions = generated.pop("$defs", {})
        dialect = "http://json-schema.org/draft-07/schema#"
        return {"$schema": dialect, **generated, "definitions": definitions}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def documents() -> dict[str, str]:
    """The text of each file, by its path."""
    files = {_schema_path(message): _schema(message) for message in TOPIC_OF}
    files["asyncapi.json"] = _asyncapi()
    return {path: json.dumps(content, indent=2) + "\n" for path, content in files.items()}


def write(folder: Path) -> None:
    (folder / "json").mkdir(parents=True, exist_ok=True)
    for old in folder.glob("json/*.schema.json"):
        old.unlink()
    for path, text in documents().items():
        (folder / path).write_text(text, encoding="utf-8")


def _kind(message: type[Message]) -> str:
    return str(message.model_fields["kind"].default)


def _schema_path(message: type[Message]) -> str:
    return f"json/{_kind(message)}.schema.json"


def _schema(message: type[Message]) -> Json:
    return message.model_json_schema(
        ref_template="#/definitions/{model}", schema_generator=_Draft7, mode="serialization"
    )


def _asyncapi() -> Json:
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Hemastream", "version": version("hemastream"), "description": ABOUT},
        "defaultContentType": "application/json",
        "channels": {name: _channel(topic) for name, topic in TOPICS.items()},
        "operations": dict(operation for route in ROUTES for operation in _operations(route)),
    }


def _channel(topic: Topic) -> Json:
    return {
        "address": topic.name,
        "description": f"{topic.description} A message has at most {topic.max_bytes:,} bytes.",
        "messages": {_kind(message): _message(message) for message in topic.messages},
    }


def _message(message: type[Message]) -> Json:
    described: Json = {"name": _kind(message), "payload": {"$ref": _schema_path(message)}}
    if "payload" in message.model_fields:
        described |= {"contentType": "application/octet-stream", "description": WITH_PAYLOAD}
    return described


def _operations(route: Route) -> Iterator[tuple[str, Json]]:
    actions = {"receive": route.consumes, "send": (*route.produces, DEAD_LETTERS)}
    for action, topics in actions.items():
        for topic in topics:
            operation = {
                "action": action,
                "channel": {"$ref": f"#/channels/{topic.name}"},
                "tags": [{"name": route.service}],
            }
            yield f"{route.stage}.{action}.{topic.name}", operation


if __name__ == "__main__":
    write(Path(sys.argv[1] if sys.argv[1:] else "schemas"))
