"""Cases that a reviewer signs through the console, and that then go to a laboratory system."""

from contextlib import suppress

import httpx

from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.simulation import simulate_case
from hemastream_schemas.reports import Report
from tests.deployment.workload import EVENTS
from tests.servers.server import HOST


def export_case(site, case_id, patient):
    for number, tube in enumerate(simulate_case("CLL", 2, events=EVENTS)):
        keywords = {"CASE NUMBER": case_id, "PATIENT ID": patient}
        (site.flow_inbox / f"{case_id}-{number}.fcs").write_bytes(tube_to_fcs(tube, keywords))


class Reviewer:
    """What it reads is None while the console cannot answer."""

    def __init__(self, site):
        site.command("users", "add", "reviewer", "--no-password")
        token = site.command("users", "token", "reviewer").strip()
        self.http = httpx.Client(
            base_url=f"http://{HOST}:{site.console_port}",
            headers={"authorization": f"Bearer {token}"},
            trust_env=False,
            timeout=60,
        )

    def read(self, case_id):
        with suppress(httpx.HTTPError):
            answer = self.http.get(f"/api/reports/{case_id}").raise_for_status()
            return Report.model_validate_json(answer.content)

    def sign(self, case_id, diagnosis, comment=""):
        """Whether the console confirmed it."""
        with suppress(httpx.HTTPError):
            if report := self.read(case_id):
                verdict = {"revision": report.revision, "diagnosis": diagnosis, "comment": comment}
                return self.http.post(f"/api/reports/{case_id}/reviews", json=verdict).is_success
        return False

    def sees(self, path, text):
        with suppress(httpx.HTTPError):
            return self.http.get(path).text.count(text)
