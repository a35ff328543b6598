"""A heartbeat names each failing part of its loop."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "heartbeats", sa.Column("problems_by_part", sa.JSON, nullable=False, server_default="{}")
    )
