"""The features for flow cases, through the library, the commands and HTTP."""

from benchmarks.console_gates import largest_gate
from benchmarks.features.comparing import command_seconds, seconds_of
from hemastream.flow import adapting
from hemastream.flow.cohort import summarise_cohort
from hemastream.flow.gates import GateableTube
from hemastream.flow.manifest import find_cases, read_manifest
from hemastream.flow.model import FlowModel
from hemastream.flow.scoring import assess_case
from hemastream.flow.simulation import simulate_cohort, write_case, write_cohort
from hemastream.flow.tube import stains_of
from hemastream_services.console.exports import pdf_of

EVENTS = (5_000, 500_000)


def screen(bench):
    def one_case(events):
        folder = bench.folder()
        files = write_case(simulate_cohort(1, bench.seed(), events=events)[0], folder)
        yield "library", seconds_of(lambda: assess_case([], find_cases([folder])[0], "auto"))
        yield "command", command_seconds("flow", "screen", folder, "--json")
        uploaded = [("files", (file.name, file.read_bytes())) for file in files]
        yield "HTTP", seconds_of(http.post, "/api/upload", files=uploaded)

    def many_cases(cases):
        manifest = write_cohort(simulate_cohort(cases, bench.seed()), bench.folder())
        yield "command", command_seconds("flow", "screen", manifest, "--json")

    with bench.console() as (_, http):
        bench.compare("flow screen", "events a tube", EVENTS, one_case)
    bench.compare("flow screen", "cases", (2, 40), many_cases)


def adapt(bench):
    def measure(cases):
        cohort = simulate_cohort(cases, bench.seed(), events=10_000, panel="flowxai-cd200")
        manifest = write_cohort(cohort, bench.folder())
        yield (
            "library",
            seconds_of(lambda: adapting.adapt(old, summarise_cohort(read_manifest(manifest)))),
        )
        options = ("--model", bench.flow_model, "--out", bench.folder())
        yield "command", command_seconds("flow", "adapt", manifest, *options)

    old = FlowModel.load(bench.flow_model)
    bench.compare("flow adapt", "cases", (24, 96), measure)


def gates(bench):
    def measure(events):
        report = _stored_case(site, None, bench.seed(), events)
        stored = next(each for each in report.tubes if "Kappa" in stains_of(each.description))
        case, tube = f"/api/reports/{report.key}", site.resources.load_tube(stored)
        opening = f"{case}/tubes/{stored.id}"
        yield "HTTP, opening the tube", seconds_of(http.get, opening)
        gate = largest_gate(stored.id, http.get(opening).json()["axes"])
        yield "HTTP, measuring", seconds_of(http.post, f"{case}/gates", json=gate.model_dump())
        yield "library, both", seconds_of(lambda: GateableTube(stored.id, tube).measure(gate))

    with bench.console() as (site, http):
        bench.compare("Gates", "events", EVENTS, measure)


def pdf(bench):
    """Of a signed report."""

    def measure(events):
        report = _stored_case(site, model, bench.seed(), events)
        signed = site.review(report, diagnosis="CLL")
        yield "library", seconds_of(pdf_of, site.resources, signed, ())
        export = ("reports", "export", signed.case_id, "--format", "pdf")
        out = ("--out", bench.folder() / "report.pdf")
        yield "command", command_seconds(*export, *out, data_dir=site.settings.data_dir)
        yield "HTTP", seconds_of(http.get, f"/api/reports/{signed.key}/pdf")

    with bench.console() as (site, http):
        site.use(model := FlowModel.load(bench.flow_model))
        bench.compare("PDF", "events a tube", EVENTS, measure)


def _stored_case(site, model, seed, events):
    return site.scored_case(model, f"SIM-{seed}", seed=seed, events=events)
