"""Leaves no copy of deleted rows in SQLite's files."""

import time

from hemastream.runtime.storage.database import TIMEOUT_SECONDS, Database

TRIES = 50
PAUSE_SECONDS = 0.1


def scrub(database: Database) -> bool:
    """False if a reader kept the old pages in use. SQLite overwrites them after it has gone."""
    if not database.is_sqlite:
        return True
    with database.read() as connection:
        connection.exec_driver_sql("VACUUM")
        # A checkpoint that waited for readers would hold the write lock meanwhile.
        connection.exec_driver_sql("PRAGMA busy_timeout = 0")
        try:
            for _ in range(TRIES):
                if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    return True
                time.sleep(PAUSE_SECONDS)
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * TIMEOUT_SECONDS}")
    return False
