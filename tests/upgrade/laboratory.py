"""One laboratory's data, used by either version through commands, files and HTTP alone."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.servers.server import HOST, free_port
from tests.support.waiting import wait_until


class Laboratory:
    def __init__(self, folder, version, **settings):
        self.folder, self.version, self.settings = folder, version, settings
        self.data = folder / "data"
        self.console = httpx.Client(trust_env=False, timeout=60)
        self._process = None

    def _start(self, arguments, settings, **streams):
        named = self.settings | settings | {"DATA_DIR": self.data}
        variables = {f"HEMASTREAM_{name}": str(value) for name, value in named.items()}
        return subprocess.Popen(
            [*self.version.command, *map(str, arguments)],
            env=os.environ | variables | self.version.variables,
            cwd=self.folder,
            text=True,
            **streams,
        )

    def command(self, *arguments, typed=""):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self._start(arguments, {}, **pipes)
        printed, errors = process.communicate(typed)
        assert process.returncode == 0, errors
        return printed

    def listed(self, *arguments):
        return [json.loads(line) for line in self.command(*arguments, "--json").splitlines()]

    @contextmanager
    def running(self):
        ports = {f"{each}_PORT": free_port() for each in ("CONSOLE", "METRICS", "INTAKE_MLLP")}
        self.console.base_url = f"http://{HOST}:{ports['CONSOLE_PORT']}"
        with (self.folder / "run.log").open("a") as log:
            self._process = self._start(["run"], ports, stdout=log, stderr=log)
        try:
            self.wait_until(lambda: self.console.get("/login").is_success)
            yield
        finally:
            self._process.terminate()
            self._process.wait()

    def wait_until(self, condition):
        def holds():
            assert self._process.poll() is None, (self.folder / "run.log").read_text()
            with suppress(httpx.ConnectError):
                return condition()

        return wait_until(holds, pause=0.25)

    def drop(self, inbox, name, content):
        folder = self.data / "inbox" / inbox
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

    def get(self, path, **query):
        return self.console.get(f"/api/{path}", params=query).raise_for_status()

    def post(self, path, **body):
        self.console.post(f"/api/{path}", json=body).raise_for_status()

    def rows(self, path, by):
        """A list of the API by one of its fields, which no two rows may share."""
        rows = self.get(path).json()
        found = {row[by]: row for row in rows}
        assert len(found) == len(rows), rows
        return found

    def alerts(self):
        """Each patient's alert, with its history."""
        rows = self.rows("alerts", by="patient_id")
        return {patient: self.get(f"alerts/{row['id']}").json() for patient, row in rows.items()}
