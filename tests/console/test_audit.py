from playwright.sync_api import expect

from hemastream_schemas.base import Patient
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_services.cli.console_store import operator
from hemastream_services.console.store.access import audit, users
from hemastream_services.console.store.tables import merges
from tests.console.harness import listed, run
from tests.console.messages import NOW, report, score

HERE, ELSEWHERE = (Patient(id="P1", authority=name) for name in ("GENERAL", "OTHER"))


def admission(patient):
    changes = {"patient": patient, "admission_id": patient.key}
    return score().model_copy(update=changes)


def case(case_id, patient):
    return report(case_id).model_copy(update={"patient": patient})


def unreadable(text):
    return DeadLetter.of(text, stage="lab-intake", reason="Unknown code.", failed_at=NOW)


def actors(*options):
    return {row["actor"] for row in listed("users", "audit", "--patient", "P1", *options)}


def test_a_patients_audit_has_all_who_saw_their_records_cases_and_letters(site):
    ours, anothers = case("C1", Patient(id="P1")), case("C2", Patient(id="P10"))
    letters = unreadable(b"PID|1||P1^^^GENERAL"), unreadable(b"PID|1||P10^^^GENERAL")
    site.store(admission(HERE), admission(ELSEWHERE), ours, anothers, *letters)
    with site.database.write() as connection:
        connection.execute(merges.insert().values(patient_key="old", survivor_key=HERE.key))
    site.client("reader").get(f"/api/reports/{ours.key}/html")
    site.client("reviewer").get(f"/cases/{anothers.key}")
    seen = {"here": HERE.key, "namesake": ELSEWHERE.key, "merged": "old"}
    for actor, subject in (seen | {"letter": letters[0].id, "other": letters[1].id}).items():
        site.write(audit.record, actor, "list", subject)
    assert actors("--authority", "GENERAL") == {"reader", "here", "merged", "letter"}
    assert actors() == {"reader", "here", "merged", "letter", "namesake"}


def test_an_id_that_was_merged_away_is_found_without_its_authority(site):
    survivor = Patient(id="P2", authority="GENERAL")
    site.store(admission(survivor))
    with site.database.write() as connection:
        connection.execute(merges.insert().values(patient_key=HERE.key, survivor_key=survivor.key))
    site.write(audit.record, "before", "list", HERE.key)
    site.write(audit.record, "after", "list", survivor.key)
    assert actors() == {"before", "after"}


def test_seeing_an_unreadable_message_on_the_status_page_counts(site):
    site.store(unreadable(b"PID|1||P1^^^GENERAL"))
    site.client("reader").get("/status")
    assert actors() == {"reader"}


def test_showing_a_dead_letter_on_the_command_line_counts(site):
    site.store(letter := unreadable(b"PID|1||P1^^^GENERAL"))
    run("dead-letters", "show", letter.id)
    (entry,) = listed("users", "audit", "--patient", "P1")
    assert (entry["actor"], entry["action"]) == (operator(), "view dead letter")


def test_the_command_says_when_it_leaves_entries_out(site):
    site.write(audit.record, "reader", "list", *map(str, range(1001)))
    cut = run("users", "audit", "--json")
    assert len(cut.stdout.splitlines()) == 1000
    assert "only the newest 1,000" in cut.stderr
    assert run("users", "audit", "--json", "--limit", 1001).stderr == ""


def test_an_administrator_finds_on_a_phone_who_read_a_patients_report(site, browser):
    site.store(ours := case("C1", HERE))
    site.client("reader").get(f"/api/reports/{ours.key}")
    with site.serving() as url, browser.new_page(viewport={"width": 360, "height": 740}) as page:
        page.goto(users.login_link(site.database, url, "demo", "admin"))
        page.goto(f"{url}/status")
        page.locator("a[href='/audit']").click()
        page.get_by_role("searchbox").fill("P1")
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("case C1", timeout=60_000)
        expect(page.locator("main")).to_contain_text("reader")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_page_finds_a_patient_page_by_page_and_records_the_search(site):
    site.store(admission(HERE))
    for actor, patient in (("earlier", HERE), ("later", HERE), ("unrelated", Patient(id="P2"))):
        site.write(audit.record, actor, "view patient", patient.key)
    client = site.client("admin")
    first = client.get("/audit?search=P1&limit=1").text
    assert all(text in first for text in ("later", "patient P1 (GENERAL)", 'rel="next"'))
    assert not any(text in first for text in ("earlier", "unrelated"))
    assert "earlier" in client.get("/audit?search=P1&limit=2&page=2").text
    assert site.audited(HERE.key)[0] == ("admin", "view audit")
