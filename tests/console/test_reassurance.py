"""A normal label never stands alone where something, or somebody, speaks against it."""

import re
from datetime import timedelta

import pytest

from hemastream.flow.report import report_case, to_fhir
from hemastream.flow.simulation import simulate_case
from tests.console.harness import listed, run
from tests.console.messages import NOW, normal_report


def preselected(page):
    (choices,) = re.findall(r'<select name="diagnosis".*?</select>', page, re.DOTALL)
    return "".join(re.findall(r'value="([^"]*)" selected', choices))


def wherever_it_is_listed(site, report):
    client, paths = site.client("reader"), ("/cases?show=all", f"/patients/{report.patient.key}")
    pages = [client.get(path).text for path in paths]
    return [*pages, run("reports", "list").stdout, run("reports", "show", report.case_id).stdout]


def test_a_doubted_normal_result_is_shown_as_needing_review_and_not_as_confident(site):
    report = normal_report(restricted=True, patient="P")
    site.store(report)
    for text in wherever_it_is_listed(site, report):
        assert "Needs review; an abnormal" in text
        assert "confident" not in text.lower()
        assert "NC" not in text
    client = site.client("reader")
    for (row,) in (listed("reports", "list"), client.get("/api/reports").json()):
        assert (row["diagnosis"], row["needs_review"]) == ("NC", True)
        assert row["finding"] == report.headline
    assert any(each.get("valueBoolean") for each in to_fhir(report)["contained"])


@pytest.mark.parametrize(("restricted", "offered"), [(False, "NC"), (True, "")])
def test_only_an_undoubted_normal_result_is_offered_for_confirmation(site, restricted, offered):
    report = normal_report(restricted=restricted)
    site.store(report)
    page = site.client("reviewer").get(f"/cases/{report.key}").text
    assert preselected(page) == offered


@pytest.mark.parametrize(
    ("verdict", "finding"),
    [
        ({"diagnosis": "MCL"}, "Corrected on review: MCL"),
        ({"sample_accepted": False}, "Sample rejected on review"),
    ],
)
def test_a_review_that_overrules_a_normal_result_is_read_first(site, verdict, finding):
    report = normal_report(patient="P")
    site.store(report)
    site.review(report, **verdict)
    for text in wherever_it_is_listed(site, report):
        assert finding in text.partition(report.headline)[0]


def test_a_correction_heads_the_printed_report_and_the_fhir_conclusion(site, flow_model):
    report, client = site.scored_case(flow_model, "C1", "normal"), site.client("reader")
    site.review(report, diagnosis="<b>MCL")
    page = client.get("/api/reports/C1/html").text
    assert "Corrected on review: &lt;b&gt;MCL" in page.partition(report.headline)[0]
    conclusion = client.get("/api/reports/C1/fhir").json()["conclusion"]
    assert "Corrected on review: <b>MCL" in conclusion
    assert report.headline not in conclusion


def test_with_no_model_a_finding_heads_the_worklist_and_no_label_is_filled_in(site):
    for case_id, diagnosis in (("CLEAR", "normal"), ("CLONE", "CLL")):
        report = report_case(None, simulate_case(diagnosis, 2, events=4000), case_id).report
        site.store(report)
    rows = listed("reports", "list")
    assert [(row["case_id"], row["needs_review"], row["trust"]) for row in rows] == [
        ("CLONE", True, None),
        ("CLEAR", True, None),
    ]
    client = site.client("reviewer")
    assert "No model used: kappa-restricted B cells" in client.get("/cases").text
    form = client.get(f"/cases/{report.key}").text
    assert not preselected(form)
    assert '<option value="CLL-like">' in form


@pytest.mark.parametrize(
    ("verdict", "earlier"),
    [
        ({"diagnosis": "FL"}, "earlier report found FL"),
        ({"sample_accepted": False}, "earlier report rejected the sample"),
    ],
)
def test_a_repeated_tube_never_buries_a_review(site_on_each_database, verdict, earlier):
    site, first = site_on_each_database, normal_report(patient="P")
    site.store(first, normal_report("OLDER", restricted=True, at=NOW - timedelta(days=1)))
    site.review(first, **verdict)
    for revision in (1, 2):
        site.repeat(normal_report(revision=revision, patient="P"))
        client = site.client("reviewer")
        top, _ = client.get("/api/reports?reviewed=false").json()
        assert (top["case_id"], top["needs_review"], top["reopened"]) == ("CASE-1", True, True)
        for path in ("/cases", f"/patients/{first.patient.key}"):
            text = client.get(path).text
            assert earlier in text.partition(first.headline)[0]
            assert "confident" not in text.lower()
        assert not preselected(client.get(f"/cases/{first.key}").text)


def test_the_print_and_fhir_of_a_repeated_case_give_the_earlier_review_first(site, flow_model):
    first, client = site.scored_case(flow_model, "C1", "normal"), site.client("reader")
    site.review(first, diagnosis="FL")
    site.use(flow_model)
    site.repeat(first)
    page, fhir = (client.get(f"/api/reports/C1/{form}") for form in ("html", "fhir"))
    for text in (page.text, fhir.json()["conclusion"], run("reports", "show", "C1").stdout):
        assert "earlier report found FL" in text.partition(first.headline)[0]
        assert "Trust: " not in text
    observed = {each["id"]: each for each in fhir.json()["contained"]}
    assert observed["needs-review"]["valueBoolean"]
    assert "class" not in observed
    assert "Corrected on review: FL" in client.get("/api/reports/C1/html?revision=2").text
