"""Runs the peer's three processes, and offers the rows what our own site offers."""

import subprocess
import sys
from contextlib import contextmanager
from secrets import token_hex

from benchmarks.streams.sites import Pages, processor_seconds
from tests.alerts.receivers import Webhook, receiving
from tests.servers.server import free_port, listening
from tests.support.waiting import wait_until


class Peer:
    def __init__(self, servers, commit_seconds, flow, pager):
        self._servers, self.flow, self.processes = servers, flow, {}
        folder = servers.folder / token_hex(4)
        self.lab_inbox, self.mllp_port, self.pages = folder / "labs", free_port(), Pages(pager)
        self.lab_inbox.mkdir(parents=True)
        webhook = f"http://{pager.address}"
        self._arguments = [commit_seconds, servers.kafka.address, folder, self.mllp_port, webhook]

    def start(self, hop):
        module = [sys.executable, "-m", "benchmarks.streams.quix_peer"]
        self.processes[hop] = subprocess.Popen([*module, hop, *map(str, self._arguments)])

    def kill(self, hop):
        self.processes[hop].kill()
        self.processes[hop].wait()

    def restart_scorer(self):
        self.kill("score")
        self.start("score")

    @contextmanager
    def storing(self, admissions):
        """The peer has no console, so its work counts as done with its last page."""
        yield
        self.finished_at = self.pages.last_at

    def processor_seconds(self):
        pids = {hop: process.pid for hop, process in self.processes.items()}
        others = self.flow.processor_seconds() if self.flow else {}
        return processor_seconds(pids | self._servers.pids) | others


@contextmanager
def running_peer(servers, commit_seconds, flow):
    with receiving(Webhook) as pager:
        peer = Peer(servers, commit_seconds, flow, pager)
        try:
            for hop in ("intake", "score", "alert"):
                peer.start(hop)
            wait_until(lambda: listening(peer.mllp_port))
            yield peer
        finally:
            for hop in peer.processes:
                peer.kill(hop)
