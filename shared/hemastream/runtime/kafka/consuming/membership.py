"""Removes dead instances from a consumer group, so that their partitions need not wait.

A broker notices a death only when the member's session runs out, after six seconds at the least.
PostgreSQL frees a dead process's locks at once, so each member holds one. SQLite serves a lone
instance, so there any other member is an earlier run. A member that is removed by mistake, as after
a restart of the database, simply joins again.
"""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from zlib import crc32

from aiokafka.errors import KafkaError
from aiokafka.protocol.group import LeaveGroupRequest
from sqlalchemy import Connection, text
from sqlalchemy.exc import SQLAlchemyError

from hemastream.runtime.storage.database import Database

CHECK_EVERY_SECONDS = 0.5
WHILE_JOINING_SECONDS = 0.1
PREFIX = "hemastream-member-"

_HOLD = text("SELECT pg_advisory_lock_shared(CAST(:family AS integer), CAST(:own AS integer))")
_HELD = text(
    "SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND classid = :family"
)


class Membership:
    def __init__(self, database: Database, group: str) -> None:
        self._database, self._group = database, group
        self._lock = {"family": crc32(group.encode()) >> 1, "own": secrets.randbits(31)}
        self._holder: Connection | None = None
        self._thread = ThreadPoolExecutor(1)  # The only one that touches the connection.
        self.client_id = f"{PREFIX}{self._lock['own']}"

    async def watch(self, admin: Any) -> None:
        """Runs until it is cancelled. Whenever it fails, the broker's own timeout still holds."""
        known: set[str] = set()
        try:
            while True:
                with suppress(KafkaError, SQLAlchemyError, OSError):
                    alive = await self._ask_who_is_alive()
                    if alive != known and await self._remove_the_dead(admin):
                        known = alive
                await asyncio.sleep(CHECK_EVERY_SECONDS if known else WHILE_JOINING_SECONDS)
        finally:
            self._thread.submit(self._let_go)
            self._thread.shutdown(wait=False)

    async def _ask_who_is_alive(self) -> set[str]:
        return await asyncio.wrap_future(self._thread.submit(self._alive))

    async def _remove_the_dead(self, admin: Any) -> bool:
        """False until this instance has joined: a broker makes an emptied group wait."""
        coordinator = await admin.find_coordinator(self._group)
        (answer,) = await admin.describe_consumer_groups([self._group], coordinator)
        clients = {member[0]: member[1] for member in answer.groups[0][5]}
        if self.client_id not in clients.values():
            return False
        alive = await self._ask_who_is_alive()  # Again, in case one has only just joined.
        for member, client in clients.items():
            if client.startswith(PREFIX) and client not in alive:
                await admin._send_request(LeaveGroupRequest(self._group, member), coordinator)
        return True

    def _alive(self) -> set[str]:
        """The client ids of the living members."""
        if self._database.is_sqlite:
            return {self.client_id}
        try:
            if (holder := self._holder) is None:
                holder = self._holder = self._database.read()
                holder.execute(_HOLD, self._lock)
            return {f"{PREFIX}{number}" for number in holder.scalars(_HELD, self._lock)}
        except SQLAlchemyError:
            self._let_go()
            raise

    def _let_go(self) -> None:
        holder, self._holder = self._holder, None
        if holder is not None:
            holder.invalidate()  # In the pool, it would keep the lock.
            holder.close()
