"""Brings an owner's tables up to date. Each owner has its own Alembic history."""

from pathlib import Path

from alembic.config import Config
from alembic.runtime.environment import EnvironmentContext
from alembic.script import ScriptDirectory
from alembic.script.revision import ResolutionError
from alembic.util import CommandError

from hemastream.errors import InputError
from hemastream.runtime.storage.database import Database, lock


def migrate(database: Database, owner: str, revisions: Path) -> None:
    """Apply the scripts in the folder `revisions` that this database has not seen."""
    scripts = ScriptDirectory(revisions, version_locations=[revisions])
    environment = EnvironmentContext(
        Config(), scripts, fn=lambda current, _: scripts._upgrade_revs("head", current)
    )
    with database.write(lengthy=True) as connection, environment:
        lock(connection, "migrations")
        environment.configure(connection, version_table=f"schema_of_{owner.replace('-', '_')}")
        try:
            environment.run_migrations()
        except (CommandError, ResolutionError) as error:
            raise InputError(
                f"The {owner} tables were written by a newer Hemastream. Upgrade to open them."
            ) from error
