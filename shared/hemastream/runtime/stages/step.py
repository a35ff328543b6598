"""The one step that both runners share: decode, handle, commit or dead-letter, count."""

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import structlog
from pydantic import ValidationError

from hemastream.errors import InputError
from hemastream.runtime.process import metrics
from hemastream.runtime.process.logs import describe_safely
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.stages.failure_limits import FailureLimits
from hemastream.runtime.stages.service import AlreadyHandledError, Delivery, Inbox
from hemastream.runtime.stages.stage import Stage, State
from hemastream.runtime.stages.states import (
    DamagedStateError,
    StaleStateError,
    fire_timers,
    parse_state,
    read_states,
    replace_states,
    state_rows,
)
from hemastream.runtime.storage.faults import is_transient, reason_for
from hemastream.runtime.storage.outbox import Envelope, Outbox
from hemastream_schemas.base import Message
from hemastream_schemas.codec import decode
from hemastream_schemas.dead_letters import DeadLetter

CHECK_EVERY_SECONDS = 0.5

log = structlog.get_logger()


@dataclass
class Step:
    name: str
    stage: Stage[Any, Any]
    inbox: Inbox
    outbox: Outbox

    def __post_init__(self) -> None:
        self._limits = FailureLimits(self.outbox.database, self.name, self.stage.batch_size)
        self._damaged: dict[str, str] = {}
        metrics.CONSUMED.labels(self.name)
        metrics.DEAD_LETTERS.labels(self.name)

    def run(self, loop: Loop) -> None:
        check_due = 0.0
        while loop.running():
            if time.monotonic() >= check_due:
                if self.stage.check:
                    self.stage.check()
                self._fire_timers()
                loop.report(self._lasting_damage())
                loop.lag = self.inbox.lag()
                check_due = time.monotonic() + CHECK_EVERY_SECONDS
            limit = 1 if self._limits.one_at_a_time else self.stage.batch_size
            if deliveries := self.inbox.peek(limit, CHECK_EVERY_SECONDS):
                with suppress(AlreadyHandledError):
                    self._process(deliveries)
        self._limits.stopped_cleanly()

    def _process(self, deliveries: Sequence[Delivery]) -> None:
        """Commit the batch. If it fails, halve it until the message at fault stands alone."""
        alone = self._limits.one_at_a_time
        counted = self._limits.handling_alone(deliveries[0].value) if alone else nullcontext()
        try:
            with counted, metrics.DURATION.labels(self.name).time():
                self._commit(deliveries)
        except StaleStateError:
            self._process(deliveries)
            return
        except Exception as error:
            if is_transient(error) or isinstance(error, AlreadyHandledError):
                raise
            if middle := len(deliveries) // 2:
                self._process(deliveries[:middle])
                self._process(deliveries[middle:])
                return
            self._dead_letter(deliveries[0], error)
        self.inbox.committed(deliveries)
        metrics.CONSUMED.labels(self.name).inc(len(deliveries))
        if self.stage.after_commit:
            self.stage.after_commit()

    def _commit(self, deliveries: Sequence[Delivery]) -> None:
        # 1. Do the work outside any transaction, so that a tube never holds up a lab result.
        messages = [_decode(delivery) for delivery in deliveries]
        keys = [message.key for message in messages] if self.stage.state else []
        before = self._read_states(keys)
        changed, outgoing = self._handle(messages, before)
        rows = state_rows(self.name, changed)
        # 2. Commit state, tables, outgoing messages and the cursor together.
        with self.outbox.transaction(
            outgoing, redoable=self.inbox.cursor_in_database
        ) as transaction:
            replace_states(transaction.connection, self.name, rows, before)
            if self.stage.store:
                self.stage.store(transaction.connection, messages)
            # Taking in a chunk or a repeat does not show that the stage can do its work.
            if outgoing or self.stage.store:
                self._limits.count_success(transaction.connection)
            self.inbox.consume(transaction.connection, deliveries)

    def _read_states(self, keys: Sequence[str]) -> dict[str, str]:
        if not keys:
            return {}
        with self.outbox.database.read() as connection:
            return read_states(connection, self.name, set(keys))

    def _handle(
        self, messages: Sequence[Message], before: Mapping[str, str]
    ) -> tuple[dict[str, State], list[Envelope]]:
        current = {key: self._parse_state(key, value) for key, value in before.items()}
        changed: dict[str, State] = {}
        outgoing: list[Envelope] = []
        for message, outcome in zip(messages, self.stage.outcomes(messages, current), strict=True):
            if outcome.state is not None:
                changed[message.key] = outcome.state
            outgoing.extend(map(Envelope.around, outcome.messages))
        return changed, outgoing

    def _parse_state(self, key: str, value: str) -> State:
        assert self.stage.state
        try:
            state: State = parse_state(self.stage.state, value)
        except DamagedStateError:
            self._damaged[key] = value
            raise
        return state

    def _dead_letter(self, delivery: Delivery, error: Exception) -> None:
        letter = DeadLetter.of(
            delivery.value,
            stage=self.name,
            reason=reason_for(error),
            failed_at=datetime.now(UTC),
            topic=delivery.topic.name,
            subject=delivery.key,
        )
        with self.outbox.transaction([Envelope.around(letter)]) as transaction:
            self._limits.count_failure(transaction.connection, letter.subject)
            self.inbox.consume(transaction.connection, [delivery])
        log.warning("dead letter", stage=self.name, id=letter.id, error=describe_safely(error))

    def _fire_timers(self) -> None:
        if self.stage.timer and self.stage.state:
            now = datetime.now(UTC)
            self._damaged |= fire_timers(
                self.outbox, self.name, self.stage.state, self.stage.timer, now
            )

    def _lasting_damage(self) -> str:
        """A problem for as long as a damaged state stays: nothing is done for that patient."""
        stored = self._read_states(list(self._damaged))
        self._damaged = dict(self._damaged.items() & stored.items())
        if not self._damaged:
            return ""
        return (
            f"The stored state of {len(self._damaged)} patient(s) or case(s) is damaged, so their "
            "messages are set aside. See `hemastream dead-letters list`."
        )


def _decode(delivery: Delivery) -> Message:
    try:
        return decode(delivery.topic, delivery.value)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"])) or "the message"
        raise InputError(
            f"Not a message of {delivery.topic.name}: {place}: {first['msg']}"
        ) from error
