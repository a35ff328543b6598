"""lab-intake's tables. They name senders, tests and units, and hold no patient and no value."""

from pathlib import Path

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, Table, Text

from hemastream.runtime.storage.database import UtcDateTime

MIGRATIONS = Path(__file__).parents[1] / "migrations"

metadata = MetaData()

# Ledgers that are not yet added to their feeds. A delivery costs one insert, and reads nothing.
deliveries = Table(
    "intake_deliveries",
    metadata,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

feeds = Table(
    "intake_feeds",
    metadata,
    Column("key", Text, primary_key=True),
    Column("last_at", UtcDateTime, nullable=False),
    Column("last_result_at", UtcDateTime),
    Column("summary_due_at", UtcDateTime),
    Column("problem_until", UtcDateTime),
    Column("value", Text, nullable=False),
)
