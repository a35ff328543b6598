"""What a report says about simulated patients, whose true phenotypes are known."""

import re

import numpy as np
import pytest

from hemastream.flow.preparation.levels import PreparedTube
from hemastream.flow.report import report_case, wording
from hemastream.flow.report.findings import Findings, matutes_criteria
from hemastream.flow.report.staining import Staining
from hemastream.flow.simulation import simulate_case
from hemastream.flow.tube import Tube
from hemastream_schemas.diagnoses import QualityFinding
from hemastream_schemas.overview import Expression
from tests.reports.cases import case_of, recomposed, unscored


def test_cll_reads_as_a_haematologist_would_write_it(cll):
    report = cll.report
    assert "CLL-like" in report.headline
    assert re.search(
        r"CD19\+ CD5\+ CD23\+ CD10− CD20 dim, kappa-restricted, [34]\d% of events; controls ",
        report.summary,
    )
    assert report.light_chains.ratio > 20


def test_a_typical_cll_has_a_high_matutes_score_with_or_without_a_model(model):
    tubes = simulate_case("CLL", 0, events=8000)
    for used in (model, None):
        assert sum(each.met for each in report_case(used, tubes, "SIM-004").report.matutes) >= 4


def test_mantle_cell_lymphoma_scores_low(model):
    report = report_case(model, simulate_case("MCL", 1, events=8000), "SIM-003").report
    assert re.search(r"CD5\+ CD23− .* lambda-restricted", report.summary)
    assert sum(criterion.met for criterion in report.matutes) in (1, 2)


def test_a_normal_case_has_polytypic_b_cells_and_no_clone(normal):
    report = normal.report
    assert report.light_chains.restriction == "polytypic"
    assert (report.phenotype, report.matutes) == ((), ())


@pytest.fixture
def sure(normal):
    return normal.report.diagnosis.model_copy(update={"trust": "confident", "doubts": ()})


def test_a_normal_result_reassures_only_if_nothing_speaks_against_it(model, normal, cll, sure):
    tube = normal.report.quality.tubes[0].model_copy(update={"findings": ()})
    clogged = tube.model_copy(update={"findings": (QualityFinding(check="clog", reason="Clog."),)})

    def headline(composed=normal, diagnosis=sure, tube=tube, **changes):
        quality = normal.report.quality.model_copy(update={"tubes": (tube,)})
        changes |= {"diagnosis": diagnosis, "quality": quality}
        return recomposed(composed, model, **changes).report.headline

    assert headline().startswith("No abnormal B-cell ")
    assert "not excluded" in headline(tube=clogged)
    assert "not excluded" in headline(status="incomplete")
    assert "not excluded" in headline(diagnosis=sure.model_copy(update={"trust": "challenging"}))
    assert headline(cll).startswith("Needs review: kappa-restricted B cells")
    assert "not excluded" in headline(cll, overview=None), "its light chains are restricted"


def test_a_normal_result_says_what_it_cannot_exclude(normal):
    for text in (normal.report.summary, normal.page):
        assert "knows only CLL-like, MCL. Other diseases are not excluded" in text
        assert re.search(r"detection limit, in leucocytes, is 0\.\d+% for abnormal B", text)


def test_b_cells_without_light_chains_do_not_reassure(normal, sure):
    chains = normal.report.light_chains.model_copy(update={"restriction": "absent", "events": 50})
    case = case_of(normal, diagnosis=sure, quality=None)
    assert "not excluded" in wording.headline(case, Findings(light_chains=chains))


def test_a_sample_without_b_cells_says_so(model, normal):
    tubes = [
        Tube(tube.source.description, tube.source.events[tube["CD19"] < 100])
        for tube in normal.prepared.tubes.values()
    ]
    tubes = [
        Tube(tube.description.model_copy(update={"events": len(tube.events)}), tube.events)
        for tube in tubes
    ]
    assert "Too few B cells" in report_case(model, tubes, "SIM-002").report.summary


def test_a_spoiled_measurement_leads_the_headline_and_its_cause_stands_once(model):
    tubes = simulate_case("CLL", 2, events=8000, spoil="no_compensation")
    report = report_case(model, tubes, "SIM-001").report
    assert report.headline.startswith("Atypical measurement: abnormal")
    assert [c[:14] for c in report.cautions if "spillover matrix" in c] == ["Tubes 1, 2, 3:"]
    assert not any(caution.endswith("is atypical.") for caution in report.cautions)


def test_a_sound_tube_describes_the_clone_before_a_spoiled_one(model, cll):
    quality, lead = cll.report.quality, cll.report.diagnosis.populations[0]
    clog = (QualityFinding(check="clog", reason="Clog."),)
    tubes = tuple(
        tube.model_copy(update={"findings": clog if tube.tube == lead.tube else ()})
        for tube in quality.tubes
    )
    spoiled = quality.model_copy(update={"tubes": tubes})
    report = recomposed(cll, model, quality=spoiled, overview=None).report
    assert next(each.tube for each in report.phenotype if each.marker == "CD19") != lead.tube


def test_a_missing_tube_is_named_and_nothing_is_read_from_it(model, cll_tubes):
    report = report_case(model, cll_tubes[::2], "SIM-001").report
    assert report.headline.startswith("Incomplete case")
    assert "Tube 2 is missing." in report.cautions
    assert (report.light_chains, report.matutes) == (None, ())


@pytest.mark.parametrize("status", ["conflict", "no_model", "incomplete"])
def test_a_case_that_was_not_scored_says_so_and_why(cll, status):
    composed = unscored(cll, status, "The reason.")
    assert composed.report.summary.startswith("Not scored")
    assert "says nothing about the patient" in composed.page
    assert "The reason." in composed.page


def test_the_matutes_score_needs_all_five_markers_and_accepts_cd22():
    seen = {
        "CD5": "dim",
        "CD23": "positive",
        "FMC7": "negative",
        "Kappa": "dim",
        "Lambda": "negative",
    }
    phenotype = [
        Expression(marker=marker, tube="1", intensity=intensity, positive=1)
        for marker, intensity in (seen | {"CD22": "bright"}).items()
    ]
    assert matutes_criteria(phenotype[:-1]) == ()
    assert [criterion.met for criterion in matutes_criteria(phenotype)] == [True] * 4 + [False]


@pytest.mark.parametrize(
    ("level", "intensity"), [(70, "negative"), (125, "dim"), (180, "positive"), (240, "bright")]
)
def test_staining_is_read_against_negative_cells_not_those_off_the_scale(level, intensity):
    rng = np.random.default_rng(0)
    parts = [np.zeros(300), rng.normal(70, 10, 1000), rng.normal(200, 10, 3000), [level] * 100]
    levels = np.concatenate(parts).astype(np.uint8)
    cells = Staining("1", PreparedTube(("CD5",), levels[None], None), np.arange(4400) >= 4300)
    assert cells.expression("CD5").intensity == intensity


def test_an_atypical_tube_is_reported_once_and_with_its_cause(model, normal):
    finding = QualityFinding(check="clog", reason="The flow was uneven.")
    first, *others = normal.report.quality.tubes
    tubes = (first.model_copy(update={"findings": (finding,)}), *others)
    quality = normal.report.quality.model_copy(update={"tubes": tubes})
    diagnosis = model.diagnose(normal.prepared, quality)
    cautions = recomposed(normal, model, quality=quality, diagnosis=diagnosis).report.cautions
    assert diagnosis.quality_doubts == (f"Tube {first.tube} is atypical.",)
    assert [text for text in cautions if text.startswith(f"Tube {first.tube}")] == [
        f"Tube {first.tube}: The flow was uneven."
    ]


def test_a_repeated_tube_replaces_the_earlier_run_and_says_so(model, cll_tubes):
    earlier = simulate_case("normal", 0, events=5000)[0]
    report = report_case(model, [earlier, *cll_tubes], "SIM-001").report
    assert "measured 2 times" in report.model_dump_json()
    assert report.quality.tubes[0].events == len(cll_tubes[0].events)
