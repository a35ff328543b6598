"""A heartbeat says whether its loop has paused itself."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "heartbeats", sa.Column("paused", sa.Boolean, nullable=False, server_default=sa.false())
    )
