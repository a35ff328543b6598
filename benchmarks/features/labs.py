"""The features for blood results, through the library, the commands and HTTP."""

from datetime import UTC, datetime, timedelta

from benchmarks import console_pages
from benchmarks.features.comparing import command_seconds, seconds_of
from benchmarks.traffic import REALISTIC_MIX, hl7_messages, one_patients_stay
from hemastream.labs.intake.files import read_results
from hemastream.labs.simulation import simulate_patients, ward_rows, write_patients
from hemastream_schemas.base import Patient
from hemastream_services.aipal_scorer.service import Scorer
from hemastream_services.app.replay import report
from hemastream_services.app.replay.archive import read_archive
from hemastream_services.app.settings import Settings
from hemastream_services.cli.feed_check import check_files
from hemastream_services.cli.labs_scoring import chosen_model
from hemastream_services.console.store.labs.period import statistics_between


def check(bench):
    def measure(messages):
        file = bench.folder() / "feed.hl7"
        file.write_bytes(b"".join(hl7_messages(messages, bench.seed()).values()))
        yield "library", seconds_of(check_files, [file], {}, "default")
        yield "command", command_seconds("labs", "check", file)

    bench.compare("labs check", "HL7 messages", (100, 5_000), measure)


def history(bench):
    """The rules on each new panel of one patient, whose history grows meanwhile."""

    def measure(panels):
        patient, messages = one_patients_stay(panels, bench.seed())
        file = bench.folder() / "stay.hl7"
        file.write_bytes(b"".join(messages))
        results, scores = read_results(file).results, []
        scorer = Scorer(site.settings.scoring, site.resources.models)
        scorer.model()

        def score_each():
            state = None
            for result in results:
                outcome = scorer.handle(result, state)
                state = outcome.state or state
                scores.extend(outcome.messages)

        yield "library", seconds_of(score_each)
        yield "command", command_seconds("labs", "score", file, "--json")
        site.store(*scores)
        key = Patient(id=patient, authority="LAB").key
        yield "HTTP, the patient's page", seconds_of(http.get, f"/patients/{key}")

    with bench.console() as (site, http):
        bench.compare("Rules and history", "panels of one patient", (10, 200), measure)


def replay(bench):
    def measure(patients):
        seed, folder = bench.seed(), bench.folder()
        rows = ward_rows(simulate_patients(patients, seed, REALISTIC_MIX), datetime.now(UTC), seed)
        file, settings = write_patients(rows, folder / "archive.csv"), Settings(data_dir=folder)
        model = chosen_model(None, settings)
        yield (
            "library",
            seconds_of(lambda: report.replay(read_archive([file], {}, ""), settings, model)),
        )
        yield "command", command_seconds("labs", "replay", file, "--json")

    bench.compare("labs replay", "patients of 2 or 3 panels", (200, 5_000), measure)


def period_report(bench):
    def measure(admissions):
        with bench.console() as (site, http):
            console_pages.store_all(site, console_pages.scores(admissions))
            console_pages.store_all(site, console_pages.alerts_and_reports(admissions, cases=0))
            now, threshold = datetime.now(UTC), site.console.lab_model().thresholds.alert
            period = (now - timedelta(days=30), now, threshold)
            yield "library", seconds_of(site.read, statistics_between, *period)
            yield "HTTP", seconds_of(http.get, "/api/statistics")
            yield "HTTP, the page", seconds_of(http.get, "/statistics")

    bench.compare("Period report", "admissions", (500, 20_000), measure)
