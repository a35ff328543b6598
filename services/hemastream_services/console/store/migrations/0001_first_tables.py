"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

POSITION = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    _create_lab_tables()
    _create_flow_tables()
    _create_log_tables()
    _create_access_tables()
    _make_audit_append_only()


def _create_lab_tables() -> None:
    op.create_table(
        "console_admissions",
        sa.Column("admission_id", sa.Text, primary_key=True),
        sa.Column("patient_key", sa.Text, nullable=False, index=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("standing", sa.Integer, nullable=False),
        sa.Column("received_at", sa.DateTime, nullable=False),
        sa.Column("search", sa.Text, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.Index(
            "console_admissions_in_order", "standing", "received_at", "admission_id", "search"
        ),
    )
    op.create_table(
        "console_alerts",
        sa.Column("alert_id", sa.Text, primary_key=True),
        sa.Column("admission_id", sa.Text, nullable=False, index=True),
        sa.Column("patient_key", sa.Text, nullable=False, index=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("urgency", sa.Integer, nullable=False),
        sa.Column("raised_at", sa.DateTime, nullable=False),
        sa.Column("search", sa.Text, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.Index("console_alerts_in_order", "status", "urgency", "raised_at", "alert_id", "search"),
    )
    op.create_table(
        "console_alert_events",
        sa.Column("alert_id", sa.Text, primary_key=True),
        sa.Column("event_id", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
    )


def _create_flow_tables() -> None:
    op.create_table(
        "console_cases",
        sa.Column("case_key", sa.Text, primary_key=True),
        sa.Column("case_id", sa.Text, nullable=False),
        sa.Column("patient_key", sa.Text, index=True),
        sa.Column("patient_id", sa.Text),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("diagnosis", sa.Text),
        sa.Column("trust", sa.Text),
        sa.Column("needs_review", sa.Boolean, nullable=False),
        sa.Column("atypical", sa.Boolean, nullable=False),
        sa.Column("simulated", sa.Boolean, nullable=False),
        sa.Column("headline", sa.Text, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("reviewed_diagnosis", sa.Text),
        sa.Column("urgency", sa.Integer, nullable=False),
        sa.Column("received_at", sa.DateTime, nullable=False),
        sa.Column("search", sa.Text, nullable=False),
        sa.Index("console_cases_in_order", "urgency", "received_at", "case_key"),
    )
    op.create_table(
        "console_reports",
        sa.Column("case_key", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, primary_key=True),
        sa.Column("patient_key", sa.Text, index=True),
        sa.Column("received_at", sa.DateTime, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "console_blobs",
        sa.Column("case_key", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True, index=True),
        sa.Column("is_events", sa.Boolean, nullable=False),
    )
    op.create_table(
        "console_reviews",
        sa.Column("position", POSITION, primary_key=True),
        sa.Column("case_key", sa.Text, nullable=False, index=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("reviewer", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("sample_accepted", sa.Boolean, nullable=False),
        sa.Column("diagnosis", sa.Text),
        sa.Column("comment", sa.Text, nullable=False),
    )


def _create_log_tables() -> None:
    op.create_table(
        "console_dead_letters",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("topic", sa.Text),
        sa.Column("subject", sa.Text, nullable=False, index=True),
        sa.Column("case_id", sa.Text),
        sa.Column("patient_id", sa.Text),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("truncated", sa.Boolean, nullable=False),
        sa.Column("failed_at", sa.DateTime, nullable=False),
        sa.Column("payload", sa.LargeBinary, nullable=False),
        sa.Index("console_dead_letters_in_order", "status", "failed_at"),
    )
    op.create_table(
        "console_changes",
        sa.Column("position", POSITION, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False, index=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "console_audit",
        sa.Column("position", POSITION, primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False, index=True),
    )


def _create_access_tables() -> None:
    op.create_table(
        "console_users",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("password_hash", sa.Text),
    )
    op.create_table(
        "console_credentials",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column(
            "owner",
            sa.Text,
            sa.ForeignKey("console_users.name", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("expires_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "console_login_attempts",
        sa.Column("position", POSITION, primary_key=True),
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
    )


def _make_audit_append_only() -> None:
    if op.get_bind().dialect.name == "sqlite":
        refuse = "BEGIN SELECT RAISE(ABORT, 'The audit log is append-only.'); END"
        op.execute(f"CREATE TRIGGER audit_update BEFORE UPDATE ON console_audit {refuse}")
        op.execute(f"CREATE TRIGGER audit_delete BEFORE DELETE ON console_audit {refuse}")
        # REPLACE deletes a row without firing the trigger above.
        op.execute(
            "CREATE TRIGGER audit_replace BEFORE INSERT ON console_audit "
            f"WHEN EXISTS (SELECT 1 FROM console_audit WHERE position = NEW.position) {refuse}"
        )
    else:
        op.execute(
            "CREATE FUNCTION console_audit_refuse() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN RAISE EXCEPTION ''The audit log is append-only.''; END'"
        )
        op.execute(
            "CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON console_audit "
            "EXECUTE FUNCTION console_audit_refuse()"
        )
