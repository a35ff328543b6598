"""What every set-up is given. Each part is made once, and only if a row needs it."""

import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import orjson

from benchmarks.measuring import flow_model
from benchmarks.streams.lab_stages import expected_pages
from benchmarks.traffic import REALISTIC_MIX, TESTS, hl7_messages
from hemastream.flow.simulation import simulate_cohort, write_case
from hemastream.labs.intake.files import read_results
from hemastream.labs.simulation import simulate_patients, write_patients
from tests.intake.messages import bundle, observation, person

RESULTS_PER_SECOND = 100
LATENCY_SECONDS = 20
ONE_IN_TEN_HAS_APL = {"inpatient": 9, "APL": 1}
FASTEST_CASES_PER_SECOND = 30
"""Enough cases wait beside a latency run to last at this rate."""


@dataclass(frozen=True)
class Results:
    count: int
    pages: dict[str, str]
    """By patient, the action that must be paged."""
    table: Path | None = None
    messages: dict[str, bytes] | None = None
    """HL7, by patient."""


@dataclass(frozen=True)
class Inputs:
    folder: Path
    kept: Path
    seed: int
    scale: float

    @cached_property
    def flow_model(self):
        saved = self.kept / "model"
        return saved if saved.exists() else flow_model(self.kept)

    @cached_property
    def warm_up(self):
        return self._messages(20, 0, {"APL": 1})

    @cached_property
    def backlog(self):
        patients = simulate_patients(self._scaled(20_000), self.seed + 1, REALISTIC_MIX)
        table = write_patients(patients, self.folder / "backlog.csv")
        return Results(len(patients), self._pages(table), table=table)

    @cached_property
    def steady(self):
        return self._messages(self._scaled(RESULTS_PER_SECOND * LATENCY_SECONDS), 2)

    @cached_property
    def steady_beside_flow(self):
        seconds = self.scale * LATENCY_SECONDS
        waiting = self._cases(round(FASTEST_CASES_PER_SECOND * (seconds + 2)), 3)
        return self._messages(round(RESULTS_PER_SECOND * seconds), 3), waiting

    @cached_property
    def after_a_kill(self):
        """Enough patients to fall in every partition."""
        return self._messages(20, 4, {"APL": 1})

    @cached_property
    def bundles(self):
        patients = simulate_patients(self._scaled(300), self.seed + 5, REALISTIC_MIX)
        return [orjson.dumps(_bundle_of(patient)) for patient in patients]

    @cached_property
    def first_case(self):
        return self._cases(1, 6)

    @cached_property
    def lone_cases(self):
        return self._cases(self._scaled(20), 7)

    @cached_property
    def waiting_cases(self):
        return self._cases(self._scaled(200), 8)

    def _scaled(self, count):
        return max(2, round(self.scale * count))

    def _pages(self, source):
        return expected_pages(read_results(source).results, self.folder)

    def _messages(self, count, offset, mix=ONE_IN_TEN_HAS_APL):
        messages = hl7_messages(count, self.seed + offset, mix)
        return Results(count, self._pages(b"".join(messages.values())), messages=messages)

    def _cases(self, count, offset):
        """Each case's files. No two cases share events, which the event store would keep once."""
        folder = self.kept / f"cases-{self.seed + offset}-{count}"
        listing = folder / "files.json"
        if not listing.exists():
            write = partial(_write_every_other_case, folder, count, self.seed + offset)
            with ProcessPoolExecutor(2) as pool:
                listing.write_bytes(orjson.dumps(sorted(chain(*pool.map(write, (0, 1))))))
            os.sync()
        return [[folder / name for name in case] for case in orjson.loads(listing.read_bytes())]


def _write_every_other_case(folder, count, seed, first):
    cases = simulate_cohort(count, seed)[first::2]
    return [[file.name for file in write_case(case, folder)] for case in cases]


def _bundle_of(patient):
    name = patient["id"]
    values = (observation(code, patient[test], unit, name) for test, (code, unit) in TESTS.items())
    return bundle(person(name, name), *values)
