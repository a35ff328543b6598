"""The console's tables. A `value` holds a whole message; other columns sort and filter."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

from hemastream.runtime.storage.database import UtcDateTime


class FreeText(TypeDecorator[str]):
    """PostgreSQL refuses NUL, and a stray one in an id must not cost an alert."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\N{REPLACEMENT CHARACTER}")


metadata = MetaData()
_POSITION = BigInteger().with_variant(Integer, "sqlite")

VOID, IMPORTED, LIVE = range(3)
"""An admission's standing. A void one has become part of another, and only blocks late scores."""

admissions = Table(
    "console_admissions",
    metadata,
    Column("admission_id", FreeText, primary_key=True),
    Column("patient_key", FreeText, nullable=False, index=True),
    Column("revision", Integer, nullable=False),
    Column("standing", Integer, nullable=False),
    Column("received_at", UtcDateTime, nullable=False),
    Column("search", FreeText, nullable=False),
    Column("value", Text, nullable=False),
    Column("alert_score", Float),
    # A search reads this index alone, and none of the large values.
    Index("console_admissions_in_order", "standing", "received_at", "admission_id", "search"),
)

alerts = Table(
    "console_alerts",
    metadata,
    Column("alert_id", FreeText, primary_key=True),
    Column("admission_id", FreeText, nullable=False, index=True),
    Column("patient_key", FreeText, nullable=False, index=True),
    Column("revision", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("urgency", Integer, nullable=False),
    Column("raised_at", UtcDateTime, nullable=False),
    Column("search", FreeText, nullable=False),
    Column("value", Text, nullable=False),
    Index("console_alerts_in_order", "status", "urgency", "raised_at", "alert_id", "search"),
)

alert_events = Table(
    "console_alert_events",
    metadata,
    Column("alert_id", FreeText, primary_key=True),
    Column("event_id", FreeText, primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("value", Text, nullable=False),
)

# Each time that an alert was raised or opened again, for the period report.
calls = Table(
    "console_calls",
    metadata,
    Column("alert_id", FreeText, primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("at", UtcDateTime, nullable=False, index=True),
    Column("value", Text, nullable=False),
)

merges = Table(
    "console_merges",
    metadata,
    Column("patient_key", FreeText, primary_key=True),
    Column("survivor_key", FreeText, nullable=False, index=True),
)

cases = Table(
    "console_cases",
    metadata,
    Column("case_key", FreeText, primary_key=True),
    Column("case_id", FreeText, nullable=False),
    Column("patient_key", FreeText, index=True),
    Column("patient_id", FreeText),
    Column("revision", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("diagnosis", FreeText),
    Column("trust", Text),
    Column("needs_review", Boolean, nullable=False),
    Column("atypical", Boolean, nullable=False),
    Column("simulated", Boolean, nullable=False),
    Column("headline", FreeText, nullable=False),
    Column("summary", FreeText, nullable=False),
    Column("summary_details", FreeText),
    Column("patient_since", Integer, nullable=False, server_default="1"),
    Column("reviewed_diagnosis", FreeText),
    Column("urgency", Integer, nullable=False),
    Column("received_at", UtcDateTime, nullable=False),
    Column("search", FreeText, nullable=False),
    Index("console_cases_in_order", "urgency", "received_at", "case_key"),
)

reports = Table(
    "console_reports",
    metadata,
    Column("case_key", FreeText, primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("patient_key", FreeText, index=True),
    Column("received_at", UtcDateTime, nullable=False),
    Column("value", Text, nullable=False),
)

deliveries = Table(
    "console_deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("case_key", Text, nullable=False, index=True),
    Column("revision", Integer, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("value", Text, nullable=False),
)

# What each report refers to in the event store. Two reports may share a hash.
blobs = Table(
    "console_blobs",
    metadata,
    Column("case_key", FreeText, primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("digest", Text, primary_key=True, index=True),
    Column("is_events", Boolean, nullable=False),
)

reviews = Table(
    "console_reviews",
    metadata,
    Column("position", _POSITION, primary_key=True),
    Column("case_key", FreeText, nullable=False, index=True),
    Column("revision", Integer, nullable=False),
    Column("reviewer", FreeText, nullable=False),
    Column("at", UtcDateTime, nullable=False),
    Column("sample_accepted", Boolean, nullable=False),
    Column("diagnosis", FreeText),
    Column("comment", FreeText, nullable=False),
    Column("progress", Text, nullable=False, server_default="unsigned", index=True),
    Column("value", Text),
    # That of the report that was read. A review counts only for revisions with the same.
    Column("patient_since", Integer, nullable=False, server_default="1"),
)

dead_letters = Table(
    "console_dead_letters",
    metadata,
    Column("id", FreeText, primary_key=True),
    Column("status", Text, nullable=False),
    Column("stage", FreeText, nullable=False),
    Column("topic", FreeText),
    Column("subject", FreeText, nullable=False, index=True),
    Column("case_id", FreeText),
    Column("patient_id", FreeText),
    Column("source", FreeText, nullable=False),
    Column("reason", FreeText, nullable=False),
    Column("truncated", Boolean, nullable=False),
    Column("failed_at", UtcDateTime, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    Index("console_dead_letters_in_order", "status", "failed_at"),
)

feeds = Table(
    "console_feeds",
    metadata,
    Column("key", Text, primary_key=True),
    Column("made_at", UtcDateTime, nullable=False),
    Column("last_at", UtcDateTime, nullable=False),
    Column("value", Text, nullable=False),
)

settings = Table(
    "console_settings",
    metadata,
    Column("service", Text, primary_key=True),
    Column("at", UtcDateTime, nullable=False),
    Column("value", Text, nullable=False),
)

changes = Table(
    "console_changes",
    metadata,
    Column("position", _POSITION, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("subject", FreeText, nullable=False, index=True),
    sqlite_autoincrement=True,
)

# Triggers refuse any update or delete, so it holds opaque keys and nothing that must be erased.
audit = Table(
    "console_audit",
    metadata,
    Column("position", _POSITION, primary_key=True),
    Column("at", UtcDateTime, nullable=False),
    Column("actor", FreeText, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", FreeText, nullable=False, index=True),
)

users = Table(
    "console_users",
    metadata,
    Column("name", FreeText, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text),
)

credentials = Table(
    "console_credentials",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("owner", FreeText, ForeignKey(users.c.name, ondelete="CASCADE"), nullable=False),
    Column("expires_at", UtcDateTime, nullable=False),
)

login_attempts = Table(
    "console_login_attempts",
    metadata,
    Column("position", _POSITION, primary_key=True),
    Column("account", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("at", UtcDateTime, nullable=False),
)
