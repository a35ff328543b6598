"""Chromium, as a clinician would use it."""

import os
import socket
import subprocess
import time

import pytest
from playwright.sync_api import expect

from hemastream_schemas.alerts import AlertEvent
from hemastream_services.console.store.access import users
from hemastream_services.console.store.flow import reviews
from tests.console.harness import PASSWORD, PHONE, answers
from tests.console.messages import NOW, alert, letter, normal_report, report, score
from tests.intake.messages import RECENTLY, obr, obx, oru, pid
from tests.servers.server import free_port
from tests.support.command import HEMASTREAM
from tests.support.waiting import wait_until

MARKUP = "\"'></script><img src=x id=injected>{{7*7}}"

expect.set_options(timeout=60_000)


@pytest.fixture
def everything_running(site):
    """`hemastream run`. Yields the console's address and the MLLP port."""
    ports = {name: free_port() for name in ("CONSOLE_PORT", "METRICS_PORT", "INTAKE_MLLP_PORT")}
    environment = os.environ | {f"HEMASTREAM_{name}": str(port) for name, port in ports.items()}
    url = f"http://127.0.0.1:{ports['CONSOLE_PORT']}"
    with subprocess.Popen([HEMASTREAM, "run"], env=environment) as process:
        try:
            wait_until(lambda: answers(url))
            yield url, ports["INTAKE_MLLP_PORT"]
        finally:
            process.terminate()


def connected(port):
    try:
        return socket.create_connection(("127.0.0.1", port))
    except ConnectionError:
        return None


def apl_message(patient):
    results = [("6690-2", 1.6, "10*9/L"), ("777-3", 15, "10*9/L"), ("3255-7", 0.6, "g/L")]
    segments = (obx(*result) for result in [*results, ("5894-1", 48, "%")])
    return b"\x0b" + oru(pid(f"{patient}^^^GENERAL^MR"), obr(time=RECENTLY), *segments) + b"\x1c\r"


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(80):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail("the keyboard cannot reach it")


def press(page, role, name):
    tab_to(page, page.get_by_role(role, name=name, exact=True))
    page.keyboard.press("Enter")


def type_into(page, label, text):
    tab_to(page, page.get_by_label(label, exact=True))
    page.keyboard.type(text)


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def enter(site, page, url):
    page.goto(users.login_link(site.database, url, "demo", "admin"))


def test_an_hl7_message_becomes_an_alert_that_is_acknowledged_by_keyboard(
    site, everything_running, page, record_property
):
    url, mllp_port = everything_running
    site.add_user("on-call", "reviewer", PASSWORD)
    page.goto(url)
    page.get_by_label("Name").fill("on-call")
    type_into(page, "Password", f"{PASSWORD}\n")
    expect(page.get_by_text("No open alerts")).to_be_visible()

    delays = []
    with wait_until(lambda: connected(mllp_port)) as sender:
        for patient in (f"SIM-{number}" for number in range(6)):
            sent_at = time.monotonic()
            sender.sendall(apl_message(patient))
            page.get_by_role("link", name=patient).wait_for()
            delays.append(time.monotonic() - sent_at)
    record_property("seconds_to_screen", delays)
    # The quickest, so that a busy machine fails nothing and a page that only polls still does.
    assert min(delays[1:]) < 1, delays
    expect(page.locator(".entry").first).to_contain_text("APL suspected")

    press(page, "link", "SIM-0")
    type_into(page, "Comment", "Smear requested")
    press(page, "button", "Acknowledge")
    expect(page.locator("#summary")).to_contain_text("Acknowledged")
    expect(page.locator("#history")).to_contain_text("on-call")
    expect(page.locator("#history")).to_contain_text("Smear requested")
    assert fits_the_screen(page)


def test_a_case_is_plotted_and_reviewed_and_a_patient_calculated_by_keyboard(
    site, page, flow_model
):
    site.use(flow_model)
    case = site.scored_case(flow_model, "SIM-F1", "normal", spoil="missing_antibody")
    with site.serving() as url:
        enter(site, page, url)
        page.goto(f"{url}/cases")
        press(page, "link", "SIM-F1")
        expect(page.frame_locator("iframe").get_by_role("heading", name="SIM-F1")).to_be_visible()
        page.locator("#axis-x").select_option("SSC")
        expect(page.locator("img.plot[alt*='against SSC']")).not_to_have_js_property(
            "naturalWidth", 0
        )

        tab_to(page, page.get_by_role("radio", name="Accept"))
        page.keyboard.press("Space")
        tab_to(page, page.get_by_role("combobox", name="Diagnosis"))
        page.keyboard.type("Marg")
        press(page, "button", "Sign the report")
        expect(page.locator("#review .history")).to_contain_text("MZL")
        assert [each.diagnosis for each in site.read(reviews.reviews_of, case)] == ["MZL"]
        assert fits_the_screen(page)

        press(page, "link", "Calculator")
        for label, text in (("White cells", "1,6"), ("Platelets", "15"), ("Fibrinogen", "60")):
            type_into(page, label, text)
        type_into(page, "Unit of Fibrinogen", "m")
        press(page, "button", "Calculate")
        expect(page.locator(".verdict")).to_have_text("APL suspected")
        expect(page.locator("#result")).to_contain_text("0.6 g/L")
        assert fits_the_screen(page)


def test_the_feed_says_when_it_is_cut_off_and_then_catches_up(site, page):
    port, warning = free_port(), page.get_by_text("Disconnected.")
    with site.serving(port) as url:
        enter(site, page, url)
        expect(page.get_by_text("Connected", exact=True)).to_be_visible()
    expect(warning).to_be_visible()
    site.store(alert("MISSED"))
    with site.serving(port):
        expect(page.get_by_role("link", name="MISSED")).to_be_visible()
        expect(warning).to_be_hidden()
        site.write(users.revoke_all, users.User("demo", "admin"), "test")
        site.store(alert("UNSEEN"))
        expect(page.get_by_text("Logged out.")).to_be_visible()


def test_the_worklist_is_searched_by_the_words_on_screen_from_any_tab(site, page):
    site.store(report("CASE-A"), normal_report("CASE-B"))
    with site.serving() as url:
        enter(site, page, url)
        page.goto(f"{url}/cases?show=reviewed")
        for word, case_id in (("mantle", "CASE-A"), ("normal", "CASE-B")):
            page.get_by_role("searchbox").fill(word)
            page.keyboard.press("Enter")
            expect(page.get_by_role("link", name="CASE-")).to_have_text([case_id])


def test_markup_stays_text_on_every_page_and_each_fits_a_phone(site, page, flow_model):
    site.use(flow_model)
    case = site.scored_case(flow_model, MARKUP, patient=MARKUP)
    comment = AlertEvent(id="seen", what="acknowledged", at=NOW, by=MARKUP, detail=MARKUP)
    raised = alert(MARKUP, visit=MARKUP).model_copy(update={"events": (comment,)})
    site.store(raised, score(MARKUP, visit=MARKUP), letter(score(MARKUP), reason=MARKUP))
    verdict = {"diagnosis": MARKUP, "comment": MARKUP}
    site.review(case, **verdict)
    paths = [
        f"/alerts?search={MARKUP}",
        f"/alerts/{raised.alert_id}",
        "/patients",
        f"/patients/{raised.key}",
        "/cases?show=all",
        f"/cases/{case.key}",
        f"/api/reports/{case.key}/html",
        "/status",
    ]
    with site.serving() as url:
        enter(site, page, url)
        for path in paths:
            page.goto(url + path)
            assert MARKUP in page.locator("body").inner_text(), path
            assert page.locator("#injected").count() == 0, path
            assert fits_the_screen(page), path
