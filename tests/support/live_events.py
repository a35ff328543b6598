"""Reads the console's server-sent events."""

import json
from contextlib import contextmanager


@contextmanager
def live_events(client, **query):
    """Yields the events as (id, name, data), once the stream has its position."""
    with client.stream("GET", "/api/events", params=query) as answer:
        events = _parsed(answer.iter_lines())
        assert next(events)[1] == "ping"
        yield (event for event in events if event[1] != "ping")


def _parsed(lines):
    fields = {}
    for line in lines:
        if line:
            name, _, fields[name] = line.partition(": ")
        else:
            yield fields["id"], fields["event"], json.loads(fields["data"])
