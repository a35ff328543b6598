"""What the period report needs, and which patient records were merged."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("console_admissions", sa.Column("alert_score", sa.Float))
    op.create_table(
        "console_calls",
        sa.Column("alert_id", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False, index=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "console_merges",
        sa.Column("patient_key", sa.Text, primary_key=True),
        sa.Column("survivor_key", sa.Text, nullable=False, index=True),
    )
