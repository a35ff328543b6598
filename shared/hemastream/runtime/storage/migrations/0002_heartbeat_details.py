"""A heartbeat says whether its loop has paused itself, and names each failing part."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "heartbeats", sa.Column("paused", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column(
        "heartbeats", sa.Column("problems_by_part", sa.JSON, nullable=False, server_default="{}")
    )
