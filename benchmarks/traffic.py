"""Simulated traffic for a running installation, and the moments at which its results appear."""

import os
import time

from sqlalchemy import func, select

from hemastream.flow.simulation import simulate_cohort, write_case
from hemastream.labs.simulation import simulate_patients
from hemastream_schemas.alerts import Alert
from hemastream_services.console.store import tables
from tests.intake.messages import obr, obx, oru, pid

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
    return {
        patient["id"]: oru(
            pid(patient["id"]),
            obr(patient["id"]),
            *(obx(code, patient[name], unit) for name, (code, unit) in TESTS.items()),
            control=patient["id"],
        )
        for patient in simulate_patients(count, seed, mix)
    }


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


def stored(site, table):
    with site.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


class TimedCalls(list):
    """Takes the place of a webhook receiver's list, and notes when each call came."""

    def append(self, call):
        super().append((time.perf_counter(), call))

    def first_by_patient(self, site):
        with site.database.read() as connection:
            alerts = map(
                Alert.model_validate_json, connection.scalars(select(tables.alerts.c.value))
            )
            patient_of = {alert.alert_id: alert.patient.id for alert in alerts}
        return {patient_of[call.json["alert_id"]]: moment for moment, call in reversed(self)}
