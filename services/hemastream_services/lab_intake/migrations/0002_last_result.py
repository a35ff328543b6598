"""When each feed last gave a usable result."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("intake_feeds", sa.Column("last_result_at", sa.DateTime))
