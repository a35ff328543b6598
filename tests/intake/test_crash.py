import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx
from hl7.client import MLLPClient

from hemastream.runtime.stages.bulk import LIVE_MESSAGES
from tests.intake.messages import PLATELETS, observation, oru, pid
from tests.intake.running import TOKEN, wait_for_port
from tests.servers.server import free_port
from tests.support.waiting import wait_until


def send_hl7(port, numbers, confirmed):
    with suppress(OSError), MLLPClient("127.0.0.1", port) as client:
        for name in (f"hl7-{number}" for number in numbers):
            if b"MSA|AA" not in client.send_message(oru(pid(name), PLATELETS)):
                return
            confirmed.append(name)


def send_fhir(port, numbers, confirmed):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with suppress(httpx.TransportError), httpx.Client(headers=headers) as client:
        for name in (f"fhir-{number}" for number in numbers):
            answer = client.post(f"http://127.0.0.1:{port}/fhir", json=observation(patient=name))
            answer.raise_for_status()
            confirmed.append(name)


def test_nothing_acknowledged_or_dropped_in_is_lost_to_kill_9(intake, data_dir):
    chance, numbers, confirmed = random.Random(4), count(), []
    rows = [f"row-{number}" for number in range(LIVE_MESSAGES)]
    intake.folder.mkdir(parents=True)
    (intake.folder / "a.csv").write_text("mrn,PLT\n" + "".join(f"{row},18\n" for row in rows))
    for _ in range(3):
        ports = free_port(), free_port()
        command = [sys.executable, "-m", "tests.intake.running", data_dir, *map(str, ports)]
        with (
            subprocess.Popen(
                command, stdin=subprocess.PIPE, cwd=Path(__file__).parents[2]
            ) as process,
            ThreadPoolExecutor() as pool,
        ):
            try:
                for port in ports:
                    wait_for_port(port)
                senders = [
                    pool.submit(send, port, numbers, confirmed)
                    for send, port in zip((send_hl7, send_fhir), ports, strict=True)
                ]
                enough = len(confirmed) + chance.randint(5, 60)
                wait_until(lambda enough=enough: len(confirmed) >= enough)
            finally:
                process.kill()
        for sender in senders:
            sender.result()

    def stored():
        return {result.patient.id for result in intake.results()}

    assert set(confirmed) <= stored()
    with intake.running():
        wait_until(lambda: set(rows) <= stored())
    assert len({result.id for result in intake.results()}) == len(stored())
