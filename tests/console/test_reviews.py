"""A review is never lost, and what is refused stays in its form."""

import pytest
from playwright.sync_api import expect

from hemastream.flow.simulation import simulate_case
from hemastream_services.console.store.access.users import login_link
from hemastream_services.console.store.flow.reviews import reviews_of
from tests.console.harness import EVENTS
from tests.console.messages import normal_report, report

CASE = report()


def save(site, **fields):
    client, csrf = site.session("reviewer")
    form = {"csrf": csrf, "revision": 1, "reviews_seen": 0, "diagnosis": "MZL", "comment": "Mine"}
    return client.post(f"/cases/{CASE.key}/review", data=form | fields)


def diagnoses(site):
    return [each.diagnosis for each in site.read(reviews_of, CASE)]


def test_a_review_replaces_a_colleagues_only_once_that_has_been_shown(site_on_each_database):
    site = site_on_each_database
    site.store(CASE)
    site.review(CASE, "other", diagnosis="FL", comment="Theirs")
    page = save(site).text
    for shown in (
        "other has reviewed",
        "Theirs",
        'value="MZL" selected',
        ">Mine<",
        'seen" value="1"',
    ):
        assert shown in page
    client, verdict = site.client("reviewer"), {"revision": 1, "diagnosis": "MZL"}
    assert client.post("/api/reports/CASE-1/reviews", json=verdict).status_code == 422
    assert client.get("/api/reports").json()[0]["finding"] == "Corrected on review: FL"
    for _click in range(2):
        assert save(site, reviews_seen=1).status_code == 303
    assert diagnoses(site) == ["MZL", "FL"]


@pytest.mark.parametrize(
    ("stored", "fields", "reason"),
    [
        (CASE, {"diagnosis": " "}, "needs a diagnosis"),
        (CASE, {"comment": "Mine" * 501}, "2,000 characters"),
        (report(revision=2), {}, "newer report"),
        (report(status="conflict"), {}, "different patients"),
    ],
)
def test_a_refused_review_stays_in_its_form(site, stored, fields, reason):
    site.store(stored)
    answer = save(site, **fields)
    assert (answer.status_code, diagnoses(site)) == (422, [])
    for shown in (reason, ">Mine", "Sign the report"):
        assert shown in answer.text


def test_a_line_break_in_a_comment_is_one_character(site):
    site.store(CASE)
    assert save(site, comment="Line\r\n" * 399).status_code == 303
    assert site.read(reviews_of, CASE)[0].comment == "Line\n" * 399


@pytest.mark.parametrize(
    ("stored", "typed", "finding"),
    [
        (normal_report(), "Normal", "Confirmed on review: NC"),
        (CASE, "Mantle cell lymphoma", "Confirmed on review: MCL"),
        (CASE, "mcl", "Confirmed on review: mcl"),
        (CASE, "normal", "Corrected on review: normal"),
    ],
)
def test_another_name_for_the_models_class_confirms_it(site, stored, typed, finding):
    site.store(stored)
    save(site, diagnosis=typed)
    assert site.client("reader").get("/api/reports").json()[0]["finding"] == finding
    assert site.compose()[0].headline == finding


def test_a_confirmed_case_no_longer_asks_for_review(site, flow_model):
    tubes = simulate_case("CLL", 100, events=EVENTS)[:2]
    case, client = site.reported(flow_model, tubes, "C1"), site.client("reader")
    paths = [f"/api/reports/C1/{form}" for form in ("html", "fhir")]
    assert "must review" in client.get(paths[0]).text
    site.review(case, "other", diagnosis="CLL")
    page, fhir = map(client.get, paths)
    assert "Confirmed on review: CLL" in page.text
    assert "must review" not in page.text
    observed = {each["id"]: each for each in fhir.json()["contained"]}
    assert observed["needs-review"]["valueBoolean"] is False

    site.review(case, "other", sample_accepted=False)
    observed = client.get(paths[1]).json()["contained"]
    assert [each["id"] for each in observed] == ["finding", "needs-review"]


def test_search_finds_what_stands_and_not_what_was_overruled(site_on_each_database):
    site, corrected = site_on_each_database, report("A")
    site.store(corrected, report("B"), normal_report("D"), normal_report("E", restricted=True))
    site.review(corrected, "other", diagnosis="FL")
    client = site.client("reader")
    wanted = {"Mantle": "B", "mcl": "B", "normal": "D", "follic": "A", "FL": "A", "needs rev": "E"}
    for text, case_id in wanted.items():
        rows = client.get("/api/reports", params={"search": text}).json()
        assert [row["case_id"] for row in rows] == [case_id], text
    assert 'name="show" value="all"' in client.get("/cases").text


def test_an_open_case_shows_a_colleagues_review_and_a_newer_report(site, browser):
    site.store(CASE)
    with site.serving() as url, browser.new_page(viewport={"width": 390, "height": 800}) as page:
        page.goto(login_link(site.database, url, "demo", "admin"))
        page.goto(f"{url}/cases/{CASE.key}")
        page.get_by_label("Comment").fill("Mine")
        site.review(CASE, "other", diagnosis="FL")
        expect(page.locator("#reviews")).to_contain_text("FL · other", timeout=60_000)
        page.get_by_role("button", name="Sign the report").click()
        expect(page.get_by_text("Meanwhile other has reviewed")).to_be_in_viewport(timeout=60_000)
        expect(page.get_by_label("Comment")).to_have_value("Mine")
        site.repeat(CASE)
        expect(page.get_by_text("There is a newer report.")).to_be_visible(timeout=60_000)


def test_a_report_cannot_be_reviewed_on_the_page_that_follows_a_withdrawal(site):
    site.store(CASE)
    client, csrf = site.session("reviewer")
    path = f"/cases/{CASE.key}/tubes/1/withdraw"
    page = client.post(path, data={"csrf": csrf}, follow_redirects=True).text
    assert "still includes it" in page
    assert "Sign the report" not in page
