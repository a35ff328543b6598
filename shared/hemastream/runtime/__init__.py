"""Runs stages durably, on one machine or on Kafka. Each folder uses only those below it.

- `embedded`, `kafka`: the two runners, which carry messages between stages.
- `serving`, `watching`: a process with its health and HTTP; folders whose files become messages.
- `delivery`: a durable queue, and a sender for each outside channel.
- `stages`: one message, handled and committed with its state.
- `storage`: the database, the outbox and the event store.
- `process`: loops, logs and metrics.
"""
