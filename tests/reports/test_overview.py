"""A case with no model, from the command and the stream to its page and its FHIR form."""

import io
import json
import re
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image, ImageColor
from typer.testing import CliRunner

from hemastream.flow.overview import screen_case
from hemastream.flow.report import report_case, to_fhir
from hemastream.flow.report.page.overview_plots import finding_colour
from hemastream.flow.simulation import simulate_case, simulate_cohort, write_cohort
from hemastream.flow.tube import Tube
from hemastream_schemas.cases import CaseChecked
from hemastream_services.cli.main import app
from hemastream_services.committee_scorer.service import diagnose
from hemastream_services.common.resources import Resources
from hemastream_services.report_composer.revisions import Composer
from hemastream_services.report_composer.settings import ReportSettings


@pytest.fixture(scope="module")
def screened(cll_tubes):
    return report_case(None, cll_tubes, "SIM-001")


@pytest.fixture
def manifest(tmp_path, data_dir):
    return write_cohort(simulate_cohort(3, 5, events=4000, mix={"CLL": 1}), tmp_path / "cases")


def screen(*arguments):
    return CliRunner().invoke(app, ["flow", "screen", *map(str, arguments)])


def test_a_case_with_no_model_has_a_finding_a_differential_and_a_reviewer(screened):
    report = screened.report
    assert re.match(r"No model used: kappa-restricted B cells \(\d+%\); .*CLL", report.headline)
    assert "not_scored" in report.review_reasons
    assert report.overview.differential[0].next_test in screened.page
    assert "says nothing about the patient" not in screened.page


def test_the_first_plot_is_cd45_against_side_scatter_with_the_finding_in_colour(screened, cll):
    for page in (screened.page, cll.page):
        axes, raster = re.search(r'aria-label="(.*?)".*?base64,(.*?)"', page, re.DOTALL).groups()
        pixels = np.array(Image.open(io.BytesIO(b64decode(raster))).convert("RGB"))
        rows, columns = np.nonzero((pixels == ImageColor.getrgb(finding_colour(0))).all(axis=2))
        assert axes == "SSC against CD45"
        assert min(np.median(rows), np.median(columns)) > 128, "low scatter and bright CD45"


def test_fhir_carries_the_overview_but_no_trust(screened):
    resource, overview = to_fhir(screened.report), screened.report.overview
    observed = {each["id"]: each for each in resource["contained"]}
    share = observed["population-1"]["valueQuantity"]["value"]
    assert share == pytest.approx(100 * overview.findings[0].share, abs=0.01)
    assert observed["differential-1"]["valueString"] == "CLL-like"
    assert observed["needs-review"]["valueBoolean"]
    assert {"lineage-B", "light-chains", "limits"} <= observed.keys()
    assert (resource["status"], "trust" in observed) == ("preliminary", False)


@pytest.mark.parametrize("events", [1, 30, 300])
def test_a_handful_of_events_is_reported_without_reassurance(cll_tubes, events):
    tubes = [
        Tube(tube.description.model_copy(update={"events": events}), tube.events[:events])
        for tube in cll_tubes
    ]
    report = report_case(None, tubes, "FEW").report
    assert not report.overview_fault
    assert "no abnormal B" not in report.headline


def test_the_stream_gives_a_case_with_no_model_the_same_page(screened, cll_tubes, data_dir):
    resources = Resources.open("committee-scorer", data_dir)
    stored = [
        known.model_copy(update={"chunks": (resources.event_store.put(tube.events.tobytes()),)})
        for known, tube in zip(screened.report.tubes, cll_tubes, strict=True)
    ]
    checked = CaseChecked(
        **dict(screened.report) | {"kind": "case_checked", "tubes": stored, "overview": None}
    )
    (report,) = (
        Composer(ReportSettings(), resources).handle(*diagnose(resources, checked), None).messages
    )
    plots = re.compile("<svg.*?</svg>", re.DOTALL)
    assert report.overview == screened.report.overview
    page = resources.event_store.get(report.html).decode()
    assert plots.findall(page) == plots.findall(screened.page) != []


def test_screening_prints_json_and_one_bad_case_spares_the_others(manifest, tmp_path):
    next(manifest.parent.rglob("SIM-5-0002*.fcs")).write_bytes(b"damaged")
    done = screen(manifest, "--json", "--out", tmp_path / "pages")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.exit_code, "SIM-5-0002" in done.stderr) == (1, True)
    assert [row["case_id"] for row in rows] == ["SIM-5-0001", "SIM-5-0003"]
    for row in rows:
        assert row["likeliest"] == "CLL-like"
        assert row["findings"][0]["share"] == pytest.approx(row["lineages"]["B"], abs=0.1)
        assert (tmp_path / "pages" / f"{row['case_id']}.html").is_file()


def test_screening_a_folder_prints_a_table_and_each_finding(manifest):
    printed = screen(manifest.parent).stdout
    assert "Lymph" in printed
    assert printed.count("No model used: ") == 3
    assert "are not looked for" in printed


def test_a_tube_beyond_the_panel_is_screened_too(model, normal):
    added = simulate_case("normal", 0, events=8000, panel="ten-colour", add={"myeloid_blasts": 0.2})
    tubes = [tube.source for tube in normal.prepared.tubes.values()]
    report = report_case(model, [*tubes, added[1]], "SIM-002").report
    assert [tube.tube for tube in report.overview.tubes] == ["1", "2", "3", "extra 1"]
    assert report.overview.tubes[-1].lineages["blasts"] > 0.1


@pytest.mark.parametrize(("added", "words"), [("blasts", "blasts"), ("t_clone", "T cells")])
def test_a_disease_that_the_model_never_saw_is_in_the_headline(model, added, words):
    tubes = simulate_case("normal", 2, events=10_000, add=[added])
    report = report_case(model, tubes, "SIM-005").report
    assert f"{words} (" in report.headline
    assert "unexplained_finding" in report.review_reasons
    assert report.diagnosis.trust != "confident"


@pytest.mark.parametrize("seed", range(3))
def test_hairy_cells_among_the_monocytes_of_one_tube_are_no_disagreement(seed):
    tubes = simulate_case("HCL", seed, events=20_000, panel="ten-colour")
    assert not screen_case(dict(zip("12", tubes, strict=True))).overview.disagreements
