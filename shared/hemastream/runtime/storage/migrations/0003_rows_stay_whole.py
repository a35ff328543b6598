"""PostgreSQL compresses a row of over 2 kB, which costs more than all else in writing it."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE log ALTER value SET STORAGE EXTERNAL")
        for table in ("log", "states"):
            op.execute(f"ALTER TABLE {table} SET (toast_tuple_target = 8160)")
