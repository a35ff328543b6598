"""Cases that got a new report after their review return to the top of the worklist."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute(
        "UPDATE console_cases SET urgency = -2, needs_review = TRUE "
        "WHERE urgency < 3 AND case_key IN (SELECT case_key FROM console_reviews)"
    )
