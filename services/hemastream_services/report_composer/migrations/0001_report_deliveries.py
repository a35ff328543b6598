"""The queue of reports, and since when each receiver has been configured."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "report_deliveries",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("case_key", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("patient_key", sa.Text),
        sa.Column("filed_as", sa.Text),
        sa.Column("cancels", sa.Boolean, nullable=False),
        sa.Column("queued_at", sa.DateTime, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", sa.DateTime),
        sa.Column("closed_at", sa.DateTime),
        sa.Column("letter_id", sa.Text),
        sa.Column("report", sa.Text),
        sa.Column("pdf", sa.LargeBinary),
    )
    op.create_index("report_deliveries_by_due", "report_deliveries", ["channel", "due_at"])
    op.create_index("report_deliveries_by_case", "report_deliveries", ["case_key", "channel"])
    op.create_table(
        "report_receivers",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("added_at", sa.DateTime, nullable=False),
    )
