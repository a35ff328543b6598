"""Each queued notification gets a priority, and the time since which it has waited."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("deliveries", sa.Column("priority", sa.Integer))
    op.add_column("deliveries", sa.Column("queued_at", sa.DateTime))
    op.execute(
        """
        UPDATE deliveries SET queued_at = due_at, priority = CASE
            WHEN urgent AND reason = 'raised' AND notification LIKE '%"apl_alert"%' THEN 0
            WHEN urgent AND reason = 'raised' THEN 1
            WHEN reason <> 'escalated' THEN 2
            WHEN urgent THEN 3
            ELSE 4
        END
        WHERE due_at IS NOT NULL
        """
    )
    op.drop_column("deliveries", "urgent")
