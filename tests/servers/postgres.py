"""A PostgreSQL server, from the programs that the system's package installs."""

import os
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

from tests.servers.server import HOST, Server, program

ROLE = "hemastream"


def _program(name):
    # Debian keeps the server's programs off the PATH.
    return program(name, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))


class Postgres(Server):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    def __init__(self, parent=None):
        initdb = _program("initdb")
        super().__init__(parent=parent)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self.user = "postgres"
            shutil.chown(self.folder, self.user)
        subprocess.run(
            [initdb, "--no-sync", "--auth=trust", "--encoding=UTF8", "-U", ROLE, "data"],
            cwd=self.folder,
            user=self.user,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def command(self):
        where = ["-h", HOST, "-p", str(self.port), "-k", ""]
        return [_program("postgres"), "-D", "data", *where, "-c", "max_connections=300"]

    def ready(self):
        return "ready to accept connections" in self.log

    def kill(self):
        # Ends the backends too, with no checkpoint: the next start recovers as from a crash.
        self._end(signal.SIGQUIT)

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        where = ["-h", HOST, "-p", str(self.port), "-U", ROLE]
        subprocess.run([_program("createdb"), *where, name], check=True)
        return f"postgresql://{ROLE}@{HOST}:{self.port}/{name}"
