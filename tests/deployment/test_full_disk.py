"""One disk, really full, under the services, the broker and the database alike."""

import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.deployment.installation import installed
from tests.deployment.outcome import drained
from tests.deployment.workload import simulate
from tests.servers.kafka import Kafka
from tests.servers.postgres import Postgres
from tests.support.availability import unavailable


@pytest.fixture
def small_disk(real_servers):
    # Not under tmp_path, which PostgreSQL's user may not enter.
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            unavailable("needs the right to mount a tmpfs")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("runner", ["embedded", "kafka"])
def test_a_full_disk_loses_nothing_and_the_backlog_drains(
    runner, small_disk, small_model, tmp_path
):
    work = simulate(5, cases=8, results=400)
    with ExitStack() as stack:
        kinds = [Kafka, Postgres] if runner == "kafka" else []
        servers = [stack.enter_context(kind(parent=small_disk)) for kind in kinds]
        data_dir = small_disk / "data"
        site = stack.enter_context(installed(tmp_path, small_model, *servers, data_dir=data_dir))
        everyone = site.processes.values()

        site.drop_files(work.part(0, of=2))
        site.wait_until(lambda: any(each.total("hemastream_consumed_total") for each in everyone))
        ballast = fill(small_disk)
        site.drop_files(work.part(1, of=2))
        site.wait_until(lambda: any(each.total("hemastream_loop_problem") for each in everyone))

        ballast.unlink()
        for server in servers:  # Either may stop itself on a full disk, and Compose restarts it.
            server.kill()
            server.start()
        drained(site, work)
        site.wait_until_ready()


def fill(disk):
    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1_000_000))
    return ballast
