"""A review becomes a message. Earlier ones stay as they are, and are never sent."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column(
        "console_reviews", sa.Column("progress", sa.Text, nullable=False, server_default="unsigned")
    )
    op.add_column("console_reviews", sa.Column("value", sa.Text))
    for table in ("console_cases", "console_reviews"):
        op.add_column(
            table, sa.Column("patient_since", sa.Integer, nullable=False, server_default="1")
        )
    op.create_index("ix_console_reviews_progress", "console_reviews", ["progress"])
