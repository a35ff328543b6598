"""What a service hands to a runner, and where its stages sit among the topics."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hemastream.runtime.process.loops import Worker
from hemastream.runtime.stages.stage import Stage
from hemastream_schemas.topics import Topic


@dataclass(frozen=True)
class Route:
    """One row of the table of stages and topics."""

    stage: str
    service: str
    consumes: tuple[Topic, ...]
    produces: tuple[Topic, ...]


@dataclass(frozen=True)
class Service:
    stages: Mapping[str, Stage[Any, Any]] = field(default_factory=dict)
    """By their names in the table of routes."""
    workers: Mapping[str, Worker] = field(default_factory=dict)
    """Whatever faces the outside: watchers, servers, senders. Each gets a thread."""
