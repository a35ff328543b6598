"""The runtime's own tables."""

from pathlib import Path

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

from hemastream.runtime.storage.database import UtcDateTime

MIGRATIONS = Path(__file__).with_name("migrations")
metadata = MetaData()

log = Table(
    "log",
    metadata,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("topic", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("value", LargeBinary, nullable=False),
    Index("log_by_topic", "topic", "position"),
    Index("log_by_sender", "sender", "position"),
    # Without this SQLite reuses the positions of deleted rows, behind the cursors.
    sqlite_autoincrement=True,
)

cursors = Table(
    "cursors",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("stage", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
)

states = Table(
    "states",
    metadata,
    Column("stage", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("patient", Text),
    Column("due_at", UtcDateTime),
    Column("updated_at", UtcDateTime, nullable=False),
    Column("value", Text, nullable=False),
    Index(
        "states_by_due",
        "stage",
        "due_at",
        sqlite_where=text("due_at IS NOT NULL"),
        postgresql_where=text("due_at IS NOT NULL"),
    ),
)

stages = Table(
    "stages",
    metadata,
    Column("stage", Text, primary_key=True),
    Column("running", Boolean, nullable=False),
    Column("failures_in_a_row", Integer, nullable=False),
    Column("last_failed_key", Text, nullable=False),
)

attempts = Table(
    "attempts",
    metadata,
    Column("stage", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("tries", Integer, nullable=False),
)

heartbeats = Table(
    "heartbeats",
    metadata,
    Column("loop", Text, primary_key=True),
    Column("instance", Text, primary_key=True),
    Column("service", Text, nullable=False),
    Column("moved_at", UtcDateTime, nullable=False),
    Column("problem", Text, nullable=False),
    Column("lag", BigInteger),
    Column("paused", Boolean, nullable=False, server_default=false()),
    Column("problems_by_part", JSON, nullable=False, server_default="{}"),
)

seen_files = Table(
    "seen_files",
    metadata,
    Column("watcher", Text, primary_key=True),
    Column("signature", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Index("seen_files_by_digest", "watcher", "digest"),
)
