"""Two limits that outlive a restart: on failures in a row, and on crashes over one input."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from threading import Lock

from sqlalchemy import Connection, bindparam, select

from hemastream.errors import InputError
from hemastream.runtime.process.loops import PauseError
from hemastream.runtime.storage.database import Database, insert, upsert
from hemastream.runtime.storage.tables import attempts, stages

MAX_FAILURES_IN_A_ROW = 25
MAX_TRIES = 5
# Long enough for Kafka to be told of progress, so that a restart gets nearer to the cause.
ONE_AT_A_TIME_SECONDS = 3.0

_MARK = (attempts.c.stage == bindparam("stage"), attempts.c.digest == bindparam("digest"))
_TRIES = select(attempts.c.tries).where(*_MARK)
_CLEAR = attempts.delete().where(*_MARK)

# After a crash, handle one message at a time to find the cause, across all a process's stages.
_one_message = Lock()


class FailureLimits:
    def __init__(self, database: Database, stage: str, batch_size: int) -> None:
        self._database, self._stage = database, stage
        self._own_row = stages.c.stage == stage
        with database.write() as connection:
            connection.execute(
                insert(connection, stages).on_conflict_do_nothing(),
                {"stage": stage, "running": False, "failures_in_a_row": 0, "last_failed_key": ""},
            )
            before = connection.execute(select(stages).where(self._own_row)).one()
            connection.execute(stages.update().where(self._own_row).values(running=True))
        self._failing = before.failures_in_a_row > 0
        self.one_at_a_time: bool = before.running
        """The last run did not end cleanly, so its last batch is retried one by one."""
        self._messages_left = batch_size
        self._until: float | None = None

    def stopped_cleanly(self) -> None:
        with self._database.write() as connection:
            connection.execute(stages.update().where(self._own_row).values(running=False))

    def count_success(self, connection: Connection) -> None:
        if self._failing:
            forget_failures(connection, self._stage)
            self._failing = False

    def count_failure(self, connection: Connection, key: str) -> None:
        """Pauses once too many have failed. The many chunks of one bad tube count once."""
        before = connection.execute(select(stages).where(self._own_row)).one()
        failures = before.failures_in_a_row + (not key or key != before.last_failed_key)
        if failures > MAX_FAILURES_IN_A_ROW:
            raise PauseError(
                f"{self._stage} failed on {MAX_FAILURES_IN_A_ROW} messages in a row and has "
                "paused, to keep the rest. See `hemastream dead-letters list`. It carries on once "
                f"the cause is fixed, or after `hemastream resume {self._stage}`."
            )
        connection.execute(
            stages.update()
            .where(self._own_row)
            .values(failures_in_a_row=failures, last_failed_key=key)
        )
        self._failing = True

    @contextmanager
    def handling_alone(self, value: bytes) -> Iterator[None]:
        """Around the handling of one message, while `one_at_a_time` is set."""
        try:
            with _one_message, attempt(self._database, self._stage, sha256(value).hexdigest()):
                yield
        finally:
            self._messages_left -= 1
            self._until = self._until or time.monotonic() + ONE_AT_A_TIME_SECONDS
            self.one_at_a_time = self._messages_left > 0 or time.monotonic() < self._until


@contextmanager
def attempt(database: Database, stage: str, digest: str) -> Iterator[None]:
    """Counts a try on disk, and clears the count unless the process dies inside the block."""
    mark = {"stage": stage, "digest": digest}
    with database.write(redoable=True) as connection:
        tries = connection.scalar(_TRIES, mark) or 0
        if tries >= MAX_TRIES:  # The marks stay, since Kafka may deliver it again.
            raise InputError(f"The service died {tries} times on this input.")
        connection.execute(upsert(connection, attempts), mark | {"tries": tries + 1})
    try:
        yield
    finally:
        with database.write(redoable=True) as connection:
            connection.execute(_CLEAR, mark)


def forget_failures(connection: Connection, stage: str) -> None:
    connection.execute(
        stages.update()
        .where(stages.c.stage == stage)
        .values(failures_in_a_row=0, last_failed_key="")
    )
