"""A laboratory that keeps working whatever happens: instruments, its own system and a reviewer."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from threading import Event

from tests.deployment.signing import Reviewer, export_case


class Traffic:
    def __init__(self, site, laboratory_system):
        self._site, self._system, self._reviewer = site, laboratory_system, Reviewer(site)
        self._files, self._mllp, self._reviews = (ThreadPoolExecutor(1) for _ in range(3))
        self._tasks, self._signed, self._closed = [], [], Event()

    def send(self, work, seconds=1):
        """In the background, spread over that time. One more case comes along, to be signed."""
        case_id = f"SIGNED-{len(self._signed)}"
        export_case(self._site, case_id, patient=f"MRN-{70_000 + len(self._signed)}")
        self._signed.append(case_id)
        by_file = replace(work, results=work.part(0, of=2).results)
        by_mllp = chain(*work.part(1, of=2).results.values())
        drops = [partial(self._drop, by_file.part(each, of=seconds)) for each in range(seconds)]
        self._spread(self._files, drops, seconds)
        self._spread(self._mllp, [partial(self._site.accepts, each) for each in by_mllp], seconds)
        self._spread(self._reviews, [partial(self._reviewer.sign, case_id, "CLL")], seconds)

    def check_each_signed_report_was_filed_once(self):
        self._site.wait_until(lambda: all(task.done() for task in self._tasks))
        for task in self._tasks:
            task.result()
        for case_id in self._signed:
            self._site.wait_until(partial(self._reviewer.sees, f"/cases/{case_id}", ">Delivered<"))
        reports = [self._reviewer.read(case_id) for case_id in self._signed]
        assert {(report.revision, report.sign_out.number) for report in reports} == {(2, 1)}
        received = [m for m in self._system.received if str(m.segment("OBR")(20)) in self._signed]
        filed = {str(message.segment("MSH")(10)) for message in received}
        assert sorted(filed) == sorted(report.id[:20] for report in reports)
        assert len(set(map(str, received))) == len(filed), "a repeat is identical"

    def close(self):
        self._closed.set()
        for worker in (self._files, self._mllp, self._reviews):
            worker.shutdown()

    def _drop(self, work):
        self._site.drop_files(work)
        return True

    def _spread(self, worker, attempts, seconds):
        started, gap = time.monotonic(), seconds / len(attempts)
        for number, attempt in enumerate(attempts):
            self._tasks.append(worker.submit(self._until_taken, attempt, started + number * gap))

    def _until_taken(self, attempt, due):
        while not self._closed.wait(due - time.monotonic()) and not attempt():
            due = time.monotonic() + 0.5
