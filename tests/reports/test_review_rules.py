"""The committee's diagnosis is held against the overview."""

import pytest

from hemastream.flow.report import compose_report, report_case, to_fhir
from hemastream.flow.report.review_rules import may_be_suggested, needs_review
from hemastream.flow.scoring import overviewing
from hemastream.flow.scoring.cross_check import cross_checked
from hemastream_schemas.overview import AbnormalPopulation, Candidate, Disagreement, Overview
from hemastream_schemas.reports import Report
from tests.reports.cases import case_of

B, T, BLASTS = "light_chain_restriction", "aberrant_t", "excess_blasts"
ALL_SOUGHT = {B: 0.002, T: 0.01, BLASTS: 0.02}


@pytest.fixture
def reported(normal):
    """A confident call of a typical case, beside an overview with findings of these kinds."""

    def report(label, *kinds, limits=ALL_SOUGHT, tubes=(), **overview):
        findings = [AbnormalPopulation(kind=kind, share=0.08, tube="1") for kind in kinds]
        seen = Overview(
            tubes=tubes, lineages={}, findings=findings, detection_limits=limits, **overview
        )
        case = case_of(normal, overview=seen, quality=None)
        sure = {"label": label, "normal": label == "NC", "trust": "confident", "doubts": ()}
        diagnosis = cross_checked(case.diagnosis.model_copy(update=sure), case) if label else None
        return compose_report(case.model_copy(update={"diagnosis": diagnosis}), None, None).report

    return report


@pytest.mark.parametrize(
    ("label", "kind", "words"),
    [
        ("NC", B, "restricted B cells (8%)"),
        ("NC", T, "aberrant T cells (8%)"),
        ("NC", BLASTS, "excess blasts (8%)"),
        ("CLL-like", BLASTS, "; also excess blasts"),
        ("MCL", T, "; also aberrant T cells"),
        ("AML", B, "restricted B cells"),
        ("not_AML", BLASTS, "excess blasts"),
        ("small cell", BLASTS, "excess blasts"),
    ],
)
def test_an_unexplained_finding_is_in_the_headline_and_never_confident(
    reported, label, kind, words
):
    report = reported(label, kind)
    assert words in report.headline
    assert "unexplained_finding" in report.review_reasons
    assert report.diagnosis.trust != "confident"
    assert not may_be_suggested(report)


@pytest.mark.parametrize(
    ("label", "kind"),
    [
        ("CLL-like", B),
        ("DLBCL", B),
        ("aml", BLASTS),
        ("Acute myeloid leukemia", BLASTS),
        ("B-ALL", BLASTS),
        ("T-ALL", T),
        ("T_LGL", T),
        ("Sézary syndrome", T),
    ],
)
def test_a_finding_that_the_diagnosis_explains_costs_no_trust(reported, label, kind):
    report = reported(label, kind)
    assert (report.diagnosis.trust, needs_review(report)) == ("confident", False)


@pytest.mark.parametrize(
    ("against", "trust", "words"),
    [
        ({"LPL": 0, "CLL-like": 0}, "challenging", "better fits LPL"),
        ({"LPL": 2, "FL": 2}, "challenging", "better fits LPL or FL"),
        ({"CLL-like": 0, "LPL": 1}, "probable", "does not exclude LPL"),
        ({"CLL-like": 0, "LPL": 2}, "confident", ""),
    ],
)
def test_a_lymphoma_that_the_model_lacks_is_held_against_its_call(reported, against, trust, words):
    differential = [
        Candidate(label=label, spoken_against_by=("CD5 dim", "CD23 dim")[:count], next_test="")
        for label, count in against.items()
    ]
    report = reported("CLL-like", B, differential=differential)
    assert not {"LPL", "FL"} & report.diagnosis.probabilities.keys()
    assert report.diagnosis.trust == trust
    assert words in " ".join(report.cautions)
    assert needs_review(report) == (trust == "challenging")


def test_blasts_that_could_hide_are_named_and_not_denied(reported):
    report = reported("NC", haematogones=0.12, granular_blasts_unseen=True)
    assert "blasts" not in report.headline
    assert "B precursors (12%) were taken for haematogones" in report.summary
    assert "the granular blasts of APL may be missed" in report.summary


@pytest.mark.parametrize("label", ["NC", "MCL", None])
def test_tubes_that_disagree_need_review_whatever_the_diagnosis(reported, label):
    stray = Disagreement(lineage="B", shares={"1": 0.75, "2": 0.03})
    report = reported(label, disagreements=[stray])
    assert report.headline.endswith("the tubes disagree")
    assert "found" not in report.headline
    assert "tubes_disagree" in report.review_reasons
    assert sum("75% in tube 1 and 3% in tube 2" in each for each in report.cautions) == 1
    assert label is None or report.diagnosis.trust == "challenging"


def test_a_normal_headline_claims_only_what_was_examined(reported):
    only_b = reported("NC", limits={B: 0.002})
    assert only_b.headline == "No abnormal B-cell population found"
    assert "0.2% for abnormal B cells" in only_b.summary
    assert "cannot show abnormal T cells or excess blasts" in only_b.summary
    assert reported("NC").headline == (
        "No abnormal B-cell or T-cell population and no excess of blasts found"
    )
    assert "not excluded" in reported(None, limits={}).headline


def test_t_cells_are_not_called_normal_without_an_antigen_that_clones_lose(normal):
    assert "T-cell" not in normal.report.headline
    assert "cannot show T cells that lost only CD7" in normal.report.summary


@pytest.mark.parametrize("label", ["NC", None])
@pytest.mark.parametrize("leucocytes", [0, 150])
def test_a_tube_with_too_few_leucocytes_reassures_nobody(reported, normal, label, leucocytes):
    first, *others = normal.report.overview.tubes
    report = reported(label, tubes=[first.model_copy(update={"leucocytes": leucocytes}), *others])
    assert "not excluded" in report.headline
    assert "overview_failed" in report.review_reasons
    assert any("Tube 1 has too few leucocytes" in each for each in report.cautions)
    assert label is None or report.diagnosis.trust != "confident"


def test_a_fault_in_the_overview_keeps_the_diagnosis_and_asks_for_review(
    model, cll, cll_tubes, monkeypatch
):
    monkeypatch.setattr(overviewing, "screen_case", lambda *_: 1 / 0)
    composed = report_case(model, cll_tubes, "SIM-001")
    assert composed.report.diagnosis.label == cll.report.diagnosis.label
    assert composed.report.diagnosis.trust != "confident"
    assert "overview_failed" in composed.report.review_reasons
    assert "The overview could not be made" in composed.page
    unscored = report_case(None, cll_tubes, "SIM-001").report
    assert "ZeroDivisionError" in " ".join(unscored.cautions)


def test_a_report_from_before_the_overview_keeps_its_need_for_review(normal):
    added = {"overview", "overview_fault", "review_reasons"}
    stored = normal.report.model_dump(exclude=added) | {"status": "incomplete"}
    report = Report.model_validate(stored)
    assert needs_review(report)
    assert to_fhir(report)["status"] == "partial"
