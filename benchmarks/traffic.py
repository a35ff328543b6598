"""Simulated traffic for a running installation."""

import os
import socket
import time
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select

from hemastream.flow.simulation import simulate_cohort, write_case
from hemastream.labs.simulation import simulate_patients
from hemastream_services.common.mllp import Deframer, framed
from tests.intake.messages import RECENTLY, obr, obx, oru, pid
from tests.servers.server import HOST

REALISTIC_MIX = {"inpatient": 0.96, "ALL": 0.01, "AML": 0.02, "APL": 0.01}
TESTS = {
    "WBC_G_L": ("6690-2", "10*9/L"),
    "Hb_g_L": ("718-7", "g/L"),
    "Platelets_G_L": ("777-3", "10*9/L"),
    "MCV_fL": ("787-2", "fL"),
    "MCHC_g_L": ("786-4", "g/L"),
    "ANC_percent": ("770-8", "%"),
    "Lymphocytes_percent": ("736-9", "%"),
    "Monocytes_percent": ("5905-5", "%"),
    "PT_percent": ("5894-1", "%"),
    "Fibrinogen_g_L": ("3255-7", "g/L"),
    "LDH_UI_L": ("2532-0", "U/L"),
}


def hl7_messages(count, seed, mix=REALISTIC_MIX):
    """A whole panel in one message, by patient."""
    patients = simulate_patients(count, seed, mix)
    return {each["id"]: _panel(each["id"], each["id"], each, RECENTLY) for each in patients}


def one_patients_stay(panels, seed):
    """The patient's id, and a message for every two hours until now."""
    patient, now, messages = f"SIM-{seed}", datetime.now(UTC), []
    for number, values in enumerate(simulate_patients(panels, seed, REALISTIC_MIX)):
        collected = now - timedelta(hours=2 * (panels - number))
        messages.append(_panel(patient, values["id"], values, f"{collected:%Y%m%d%H%M%z}"))
    return patient, messages


def _panel(patient, specimen, values, collected):
    results = (obx(code, values[name], unit) for name, (code, unit) in TESTS.items())
    return oru(pid(patient), obr(specimen, time=collected), *results, control=specimen)


def staged_cases(folder, count, seed, events=50_000):
    """Each case's files, written outside the inbox and flushed to disk."""
    cases = [write_case(case, folder) for case in simulate_cohort(count, seed, events=events)]
    os.sync()
    return cases


def deliver(files, inbox):
    for file in files:
        os.link(file, inbox / file.name)


def paced(items, per_second):
    """Each with the moment that it was due, so that a slow receiver cannot hide its delay."""
    started = time.perf_counter()
    for number, item in enumerate(items):
        due = started + number / per_second
        time.sleep(max(0, due - time.perf_counter()))
        yield due, item


def send(port, timed_messages):
    """Each waits for the answer to the one before, as an LIS does. Returns when each was due."""
    moments, answers = {}, Deframer()
    with socket.create_connection((HOST, port), timeout=60) as connection:
        for due, (patient, message) in timed_messages:
            moments[patient] = due
            connection.sendall(framed(message))
            while not (frames := answers.feed(received := connection.recv(4096))):
                assert received, "the connection was closed"
            assert b"MSA|AA" in frames[0], frames
    return moments


def stored(site, table):
    with site.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))
