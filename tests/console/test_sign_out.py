"""A review becomes one signed revision, which everything reads."""

import random
from datetime import timedelta

import pytest
from fhir.resources.R4B.diagnosticreport import DiagnosticReport
from playwright.sync_api import expect

from hemastream.flow.report import write_report
from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.reports import Report
from hemastream_schemas.topics import FLOW_REVIEWS
from hemastream_services.console.store import erasure, tables
from hemastream_services.console.store.access.users import login_link
from hemastream_services.console.store.flow.cases import find_case, find_report
from hemastream_services.console.store.flow.review_log import reviews_of
from hemastream_services.console.store.flow.reviews import Verdict, add_review
from hemastream_services.console.training_export import training_files
from hemastream_services.report_composer.revisions import Composer
from tests.console.harness import Site, listed, run
from tests.console.messages import NOW, normal_report, report


def take(site, case, by="haematologist", **verdict):
    """The console's part alone, as when report-composer is down."""
    add_review(site.resources.outbox, case.key, Verdict(revision=case.revision, **verdict), by)


def diagnosed(revision, **fields):
    case = normal_report(revision=revision, **fields)
    return CaseDiagnosed(**{name: value for name, value in case if name != "kind"})


def progress(site, case):
    return [each.progress for each in site.read(reviews_of, case)]


def test_every_reader_gets_the_signed_revision_even_without_the_events(site, flow_model):
    case, client = site.scored_case(flow_model, "C1", "normal"), site.client("reader")
    site.resources.event_store.delete(chunk for tube in case.tubes for chunk in tube.chunks)

    signed = site.review(case, diagnosis="FL", comment="See the <node> biopsy")

    assert (signed.revision, signed.sign_out.diagnosis, signed.diagnosis) == (2, "FL", None)
    assert case.headline not in signed.model_dump_json(exclude={"automatic"})
    assert signed.unreviewed().diagnosis == case.diagnosis
    written = site.resources.data_dir / "reports" / "C1"
    assert Report.model_validate_json(written.with_suffix(".json").read_text()) == signed
    assert Report.model_validate(client.get("/api/reports/C1").json()) == signed
    page, fhir = client.get("/api/reports/C1/html").text, client.get("/api/reports/C1/fhir").json()
    assert page == written.with_suffix(".html").read_text()
    assert page.count("<svg") == site.resources.event_store.get(case.html).count(b"<svg") > 0
    assert "Revision 2, replacing revision 1" in page
    assert "See the &lt;node&gt; biopsy" in page
    for text in (page, fhir["conclusion"], run("reports", "show", "C1").stdout):
        assert "Follicular lymphoma" in text.partition(case.headline)[0]
        assert f"Signed out by haematologist, {signed.sign_out.at:%Y-%m-%d %H:%M} UTC" in text
    (row,) = listed("reports", "list")
    assert (row["diagnosis"], row["reviewed_diagnosis"], row["signed_out"]) == (None, "FL", True)


def test_fhir_is_final_then_corrected_or_cancelled(site, flow_model):
    site.use(flow_model)
    case, client = site.scored_case(flow_model, "C1"), site.client("reader")

    def shown():
        fhir = DiagnosticReport.model_validate(client.get("/api/reports/C1/fhir").json())
        return fhir.status, "<svg" in client.get("/api/reports/C1/html").text

    assert shown() == ("preliminary", True)
    assert site.review(case, diagnosis="CLL").diagnosis == case.diagnosis
    assert shown() == ("final", True)
    rejected = site.review(case, sample_accepted=False)
    assert (shown(), rejected.overview, rejected.phenotype) == (("cancelled", False), None, ())
    site.review(rejected, diagnosis="MCL")
    assert shown() == ("corrected", True)
    repeated = site.repeat(case)
    assert (shown(), repeated.sign_out) == (("preliminary", True), None)
    last = site.review(repeated, diagnosis="MCL")
    assert shown() == ("corrected", True)
    assert (last.revision, last.sign_out.number, last.sign_out.replaces) == (6, 4, 4)


def test_an_earlier_revision_says_that_it_is_superseded(site, flow_model, tmp_path):
    case, client = site.scored_case(flow_model, "C1", "normal"), site.client("reader")
    site.review(site.review(case, diagnosis="FL"), diagnosis="MZL")
    for revision in (1, 2, 3):
        run("reports", "export", "C1", "--revision", revision, "--out", tmp_path / "page")
        texts = [
            (tmp_path / "page").read_text(),
            client.get(f"/api/reports/C1/html?revision={revision}").text,
            client.get(f"/api/reports/C1/fhir?revision={revision}").json()["conclusion"],
            run("reports", "show", "C1", "--revision", revision).stdout,
        ]
        assert {"Superseded by revision 3" in text for text in texts} == {revision < 3}
        assert 'class="finding normal"' not in texts[0]
    assert client.get("/api/reports/C1?revision=2").json()["superseded_by"] == 3


def test_a_review_shows_at_once_but_is_not_called_signed_until_it_is(site, flow_model):
    site.use(flow_model)
    case, client = site.scored_case(flow_model, "C1", "normal"), site.client("reader")
    take(site, case, diagnosis="FL")

    (row,) = client.get("/api/reports").json()
    assert (row["finding"], row["signed_out"]) == ("Corrected on review: FL", False)
    for path in ("/cases", f"/cases/{case.key}", "/api/reports/C1/html"):
        text = client.get(path).text
        assert "not signed out yet" in text
        assert "Signed out" not in text
    assert client.get("/api/reports/C1/fhir").json()["status"] == "preliminary"
    assert b"not signed out yet" in dict(training_files(site.resources))["left-out.csv"]
    assert not site.write(erasure.remove_closed_before, NOW + timedelta(days=9)).case_ids

    site.compose()
    assert progress(site, case) == ["signed_out"]
    assert "not signed out yet" not in client.get("/cases").text


@pytest.mark.parametrize("composer_has_state", [True, False])
def test_a_review_never_signs_content_that_overtook_it(site_on_each_database, composer_has_state):
    site = site_on_each_database
    (first,) = site.compose(diagnosed(1))
    take(site, first, diagnosis="FL")
    if composer_has_state:
        _, answer = site.compose(diagnosed(2))
    else:  # Release 0.1.0 wrote the newer report, and the console has not read it yet.
        site.composer_states.clear()
        write_report(site.resources.data_dir / "reports", normal_report(revision=2), "")
        (answer,) = site.compose()

    assert (answer.revision, answer.sign_out) == (3, None)
    assert "earlier report found FL" in answer.headline
    assert progress(site, first) == ["overtaken"]
    assert site.read(find_case, first.key).reopened
    assert "Not signed out" in site.client("reader").get(f"/cases/{first.key}").text
    assert site.review(answer, diagnosis="FL").sign_out.status == "final"


@pytest.mark.parametrize("seed", range(5))
def test_in_any_order_and_with_repeats_a_signature_is_given_once_on_what_was_read(site, seed):
    chance, composer = random.Random(seed), Composer(site.settings.reports, site.resources)
    state, issued = None, []
    for step in range(1, 25):
        tubes = [diagnosed(step, patient="P").model_copy(update={"problems": (str(step),)})]
        reviews = site.published(FLOW_REVIEWS)
        due = tubes if step == 1 or chance.random() < 0.3 else []
        for message in due + chance.sample(reviews, min(len(reviews), 3)):
            outcome = composer.handle(message, state)
            state, issued = outcome.state or state, [*issued, *outcome.messages]
            assert not composer.handle(message, state).messages
        site.store(*chance.sample(issued, min(len(issued), 3)))
        seen = site.read(find_report, issued[0].key)
        take(site, seen, diagnosis=f"seen {seen.problems[0]}", comment=str(step))

    signed = [each for each in issued if each.sign_out]
    assert signed
    assert all(each.sign_out.diagnosis == f"seen {each.problems[0]}" for each in signed)
    assert [each.sign_out.number for each in signed] == list(range(1, len(signed) + 1))
    assert len({each.sign_out.comment for each in signed}) == len(signed)
    assert [each.revision for each in issued] == sorted({each.revision for each in issued})
    assert len({each.id for each in issued}) == len(issued)


def test_a_form_sent_again_after_its_sign_out_signs_nothing_more(site):
    site.store(case := report())
    site.review(case, diagnosis="FL", reviews_seen=0)
    take(site, case, diagnosis="FL", reviews_seen=0)
    assert (site.compose(), progress(site, case)) == ([], ["signed_out"])


def test_an_amendment_starts_from_the_review_that_stands(site):
    site.store(case := report())
    site.review(case, sample_accepted=False, comment="Clotted")
    form = site.client("reviewer").get(f"/cases/{case.key}").text
    for shown in (
        "Signing again replaces",
        'value="false" required checked',
        ">Clotted</textarea>",
    ):
        assert shown in form


def test_a_console_that_reads_the_topic_anew_learns_the_reviews(site, tmp_path):
    site.store(case := report())
    signed, fresh = site.review(case, diagnosis="FL"), Site(tmp_path / "fresh")
    fresh.store(signed, case, signed)
    ((learnt,), (taken,)) = (each.read(reviews_of, case) for each in (fresh, site))
    assert learnt.model_dump() == taken.model_dump()
    assert fresh.read(find_case, case.key).signed_out


def test_an_old_review_stays_in_sight_after_a_repeated_tube(site):
    (first,) = site.compose(diagnosed(1))
    old = {"revision": 1, "reviewer": "earlier", "at": NOW, "sample_accepted": True, "comment": ""}
    row = old | {"case_key": first.key, "diagnosis": "FL"}
    site.write(lambda connection: connection.execute(tables.reviews.insert(), row))
    site.compose(diagnosed(2))
    assert "earlier report found FL" in site.client("reader").get("/api/reports/CASE-1/html").text
    assert site.published(FLOW_REVIEWS) == []


def test_the_diagnosis_is_from_the_list_or_typed_but_never_both(data_dir):
    site = Site(data_dir, console={"diagnoses": ["Local entity"]})
    site.store(case := report())
    (client, csrf), path = site.session("reviewer"), f"/cases/{case.key}"
    assert '<option value="Local entity">' in client.get(path).text
    form = {"csrf": csrf, "revision": 1, "other_diagnosis": "Rare entity"}
    refused = client.post(f"{path}/review", data=form | {"diagnosis": "MCL"}).text
    assert "but not both" in refused
    assert 'value="Rare entity"' in refused
    client.post(f"{path}/review", data=form | {"diagnosis": ""})
    assert site.compose()[0].sign_out.diagnosis == "Rare entity"
    assert 'value="Rare entity" selected' in client.get(path).text


def test_an_open_case_follows_its_sign_out(site, browser):
    (case,) = site.compose(diagnosed(1))
    with site.serving() as url, browser.new_page() as page:
        page.goto(login_link(site.database, url, "demo", "admin"))
        page.goto(f"{url}/cases/{case.key}")
        page.get_by_text("It is not in the list").click()
        page.get_by_label("In your own words").fill("Rare entity")
        page.get_by_role("button", name="Sign the report").click()
        expect(page.locator("#reviews")).to_contain_text("not signed out yet", timeout=60_000)
        site.compose()
        printed = page.frame_locator("iframe").locator("body")
        expect(printed).to_contain_text("Signed out by demo", timeout=60_000)
        expect(page.locator("#reviews")).to_contain_text("Signed out.")
        expect(page.get_by_text("There is a newer report")).to_have_count(0)
