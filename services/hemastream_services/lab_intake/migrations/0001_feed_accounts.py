"""The accounts of the feeds."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "intake_deliveries",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "intake_feeds",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("last_at", sa.DateTime, nullable=False),
        sa.Column("summary_due_at", sa.DateTime),
        sa.Column("problem_until", sa.DateTime),
        sa.Column("value", sa.Text, nullable=False),
    )
