"""What the real servers of the tests have in common."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.availability import unavailable
from tests.support.waiting import wait_until

HOST = "127.0.0.1"
DOWNLOADS = Path(__file__).parents[2] / ".servers"
_ports_given = set()


def free_port():
    """Never the same one twice, since its server may not be listening yet."""
    while True:
        with socket.socket() as probe:
            probe.bind((HOST, 0))
            if (port := probe.getsockname()[1]) not in _ports_given:
                _ports_given.add(port)
                return port


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def program(name, *folders):
    """The path of a program, from `folders`, the PATH or what `.ci/install-servers` fetched."""
    places = [*folders, os.environ.get("PATH", ""), DOWNLOADS / "tools" / "bin"]
    found = shutil.which(name, path=os.pathsep.join(map(str, places)))
    if found is None:
        unavailable(f"needs {name}: run .ci/install-servers")
    return found


class Server:
    """A server process. Its ports and data outlast `stop()` and `kill()`, but not the `with`."""

    stop_signal = signal.SIGTERM
    user = None

    def __init__(self, port=None, parent=None):
        self.port = port or free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="hemastream-server-", dir=parent))
        self.process = None

    def command(self):
        raise NotImplementedError

    def ready(self):
        return listening(self.port)

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def start(self):
        if self.running:
            return
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, user=self.user
            )
        wait_until(lambda: not self.running or self.ready(), seconds=180)
        assert self.running, self.log

    def stop(self):
        self._end(self.stop_signal)

    def kill(self):
        self._end(signal.SIGKILL)

    def _end(self, how):
        if self.running:
            self.process.send_signal(how)
            self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)
