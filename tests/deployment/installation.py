"""A whole Hemastream, as real processes started by the command line."""

import os
import re
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import httpx
from hl7.client import MLLPClient
from prometheus_client.parser import text_string_to_metric_families

from hemastream.flow.simulation import write_case
from hemastream.runtime.storage.database import Database
from hemastream_services.app.catalogue import SERVICES
from tests.alerts.receivers import Webhook, receiving
from tests.servers.server import HOST, free_port
from tests.support.command import HEMASTREAM, hemastream, hemastream_json

_HTTP = httpx.Client(trust_env=False, timeout=60)


class Process:
    """One `hemastream` command, which can be started again."""

    def __init__(self, arguments, environment, logs):
        self.arguments = arguments
        self.address = f"{HOST}:{free_port()}"
        self.log = logs / f"{arguments[-1]}-{uuid4().hex[:4]}.log"
        self._environment = environment | {"HEMASTREAM_METRICS_PORT": self.address.split(":")[1]}
        self._process = None

    @property
    def running(self):
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        if not self.running:
            with self.log.open("a") as log:
                self._process = subprocess.Popen(
                    [HEMASTREAM, *self.arguments], env=self._environment, stdout=log, stderr=log
                )

    def kill(self):
        self._process.kill()
        self._process.wait()

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def get(self, path):
        """The answer of a probe, or None if it gave none."""
        with suppress(httpx.TransportError):
            return _HTTP.get(f"http://{self.address}{path}")

    def answers(self, path, status=200):
        answer = self.get(path)
        return answer is not None and answer.status_code == status

    def total(self, *names):
        """The sum of these metrics over all their labels, or None if it is not answering."""
        if (answer := self.get("/metrics")) is None:
            return None
        families = text_string_to_metric_families(answer.text)
        return sum(each.value for f in families for each in f.samples if each.name in names)

    def peak_megabytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 / 1e6


@contextmanager
def installed(folder, model, kafka=None, postgres=None, data_dir=None, network=None, **settings):
    """`hemastream run`, or with `kafka` one process for each service."""
    with receiving(Webhook) as pager:
        data_dir = data_dir or folder / "data"
        site = Installation(folder, data_dir, pager, kafka, postgres, network, **settings)
        try:
            site.start(model)
            yield site
        finally:
            for process in site.processes.values():
                process.kill()
            site.database.engine.dispose()


class Installation:
    def __init__(self, folder, data_dir, pager, kafka, postgres, network, **overrides):
        self.pager, self.kafka, self.postgres, self.network = pager, kafka, postgres, network
        self.prefix = f"{uuid4().hex[:8]}."
        self.flow_inbox, self.lab_inbox, self._logs = folder / "flow", folder / "labs", folder
        self.flow_inbox.mkdir(parents=True)
        self.lab_inbox.mkdir()
        self.mllp_port = free_port()
        self.console_port = free_port()
        self.processes = {}
        settings = {
            "DATA_DIR": data_dir,
            "EXPORT_FOLDER": self.flow_inbox,
            "INTAKE_FOLDER": self.lab_inbox,
            "INTAKE_MLLP_PORT": self.mllp_port,
            "CONSOLE_PORT": self.console_port,
            "ALERTS_WEBHOOK_URL": f"http://{pager.address}",
            "ALERTS_WEBHOOK_SECRET": uuid4().hex,
            "ALERTS_ESCALATE_AFTER_MINUTES": 600,
        }
        if postgres:
            settings["DATABASE_URL"] = postgres.new_database()
        if kafka:
            settings |= {
                "KAFKA_BROKERS": kafka.address,
                "KAFKA_PREFIX": self.prefix,
                "KAFKA_PARTITIONS": 4,
            }
        self.database = Database(
            settings.get("DATABASE_URL", f"sqlite:///{data_dir}/hemastream.db")
        )
        self._environment = os.environ | _variables(settings | overrides)

    def start(self, model):
        if model:
            hemastream("models", "install", model, "--use", env=self._environment)
        if self.kafka:
            hemastream("topics", env=self._environment)
            url = self._environment.get("HEMASTREAM_DATABASE_URL")
            for name in SERVICES:
                proxied = self.network.settings_of(name, url) if self.network else {}
                self.add(name, "service", name, **proxied)
        else:
            self.add("run", "run")
        self.wait_until_ready()

    def add(self, name, *arguments, **settings):
        environment = self._environment | _variables(settings)
        self.processes[name] = Process(arguments, environment, self._logs)
        self.processes[name].start()

    def wait_until(self, condition, pause=0.2):
        """Meanwhile restart any process that ends, as Compose would. Pytest limits the wait."""
        while not (found := condition()):
            for process in self.processes.values():
                process.start()
            time.sleep(pause)
        return found

    def wait_until_ready(self):
        everyone = self.processes.values()
        self.wait_until(lambda: all(each.answers("/readyz") for each in everyone), pause=0.5)

    def drop_files(self, work):
        for case in work.cases:
            write_case(case, self.flow_inbox)
        if messages := [each for pair in work.results.values() for each in pair]:
            (self.lab_inbox / f"{uuid4().hex}.hl7").write_bytes(b"".join(messages))

    def accepts(self, message):
        """Whether a message sent over MLLP is acknowledged."""
        with suppress(OSError), MLLPClient(HOST, self.mllp_port) as client:
            return b"MSA|AA" in client.send_message(message)
        return False

    def paged(self):
        """The ids of the APL alerts that the pager has had."""
        return {page["alert_id"] for page in self.pager.accepted() if page["action"] == "apl_alert"}

    def command(self, *arguments):
        return hemastream(*arguments, env=self._environment).stdout

    def listed(self, *arguments):
        return hemastream_json(*arguments, env=self._environment)


def _variables(settings):
    return {f"HEMASTREAM_{name}": str(value) for name, value in settings.items()}
