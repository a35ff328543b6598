"""Follows a page of the manual as its reader would, with further terminals and a console."""

import os
import re
import signal
import subprocess
from contextlib import AbstractContextManager, suppress

import httpx

from tests.servers.server import HOST, free_port
from tests.support.command import hemastream
from tests.support.waiting import wait_until

_PAGERS_PORT = "8025"
_RUN, _PAGER = "hemastream run", "python pager.py"
_STEP = re.compile(
    r"^```(?P<language>sh|console)\n(?P<typed>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```)?"
    r"|(?P<signing>\*\*Sign\s+the\s+report\*\*)",
    re.DOTALL | re.MULTILINE,
)
_ONLY_LOOKS = re.compile(r"hemastream (alerts|reports) (list|show)")


def shell(script, folder, environment=None, check=True):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert not check or done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def shows(printed, shown):
    """Each line of `shown` is there, whatever its spacing. `…` stands for anything."""
    words = " ".join(printed.split())
    lines = (" ".join(line.split()).split("…") for line in shown.splitlines())
    return all(re.search(".*".join(re.escape(p.strip()) for p in line), words) for line in lines)


class Newcomer(AbstractContextManager):
    def __init__(self, folder):
        self._folder, self._terminals = folder, {}
        self._ports = {name: free_port() for name in ("CONSOLE", "METRICS", "INTAKE_MLLP")}
        self._environment = os.environ | {
            f"HEMASTREAM_{name}_PORT": str(port) for name, port in self._ports.items()
        }
        self._token = None

    def __exit__(self, *_):
        for command in list(self._terminals):
            self._stop(command)

    def follow(self, page):
        """Runs each `sh` block, and checks its output against a `text` block that follows it."""
        page = page.replace(_PAGERS_PORT, str(pagers_port := free_port()))
        ready = {_RUN: f"{self._ports['METRICS']}/readyz", _PAGER: pagers_port}
        for step in _STEP.finditer(page):
            if step["signing"]:
                self._sign(re.findall(r"SIM-\d-\d{4}", page[: step.start()])[-1])
            elif step["language"] == "sh":
                self._type(step["typed"], step["shown"] or "")
            elif (command := step["typed"].strip()) in ready:
                self._start(command, f"http://{HOST}:{ready[command]}")

    def pager_printed(self, fewest):
        def pages():
            lines = self._log(_PAGER).read_text().splitlines()
            return [line for line in lines if line.startswith("{")]

        wait_until(lambda: len(pages()) >= fewest)
        return pages()

    def _type(self, script, shown):
        if _ONLY_LOOKS.match(script):  # The page says to wait a few seconds.
            self._wait(lambda: self._shows(script, shown), pause=3)
        else:
            printed = shell(script, self._folder, self._environment)
            assert shows(printed, shown), printed

    def _shows(self, script, shown):
        return shows(shell(script, self._folder, self._environment, check=False), shown)

    def _start(self, command, address):
        self._stop(command)
        with self._log(command).open("a") as log:
            self._terminals[command] = subprocess.Popen(
                command.split(), cwd=self._folder, env=self._environment, stdout=log, stderr=log
            )
        self._wait(lambda: httpx.get(address, trust_env=False).status_code != 503)

    def _stop(self, command):
        if process := self._terminals.pop(command, None):
            process.send_signal(signal.SIGTERM)
            process.wait()

    def _sign(self, case):
        """Through the API. The console's own tests press the button."""
        self._token = self._token or hemastream("users", "token", "practice").stdout.strip()
        address = f"http://{HOST}:{self._ports['CONSOLE']}/api/reports/{case}"
        headers = {"authorization": f"Bearer {self._token}"}
        with httpx.Client(headers=headers, trust_env=False, timeout=60) as console:

            def whole():
                report = console.get(address).raise_for_status().json()
                return len(report["tubes"]) == 3 and report

            verdict = {"revision": self._wait(whole)["revision"], "diagnosis": "CLL"}
            console.post(f"{address}/reviews", json=verdict).raise_for_status()
            self._wait(lambda: whole()["sign_out"])

    def _log(self, command):
        return self._folder / f"{command.split()[-1]}.log"

    @staticmethod
    def _wait(condition, pause=0.5):
        def attempt():
            with suppress(httpx.HTTPError):
                return condition()

        return wait_until(attempt, pause=pause)
