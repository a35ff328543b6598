"""Lists show a report's headline apart from the rest of its summary."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("console_cases", sa.Column("summary_details", sa.Text))
