"""The latest news of each report on its way to each receiver."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "console_deliveries",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("case_key", sa.Text, nullable=False, index=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
    )
