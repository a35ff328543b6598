"""Alerts on a phone, with the real alert feed behind the console."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from hemastream_schemas.alerts import Alert, DeliveryAttempted
from hemastream_schemas.settings import SettingsInForce
from hemastream_schemas.topics import LAB_ALERT_EVENTS
from hemastream_services.alert_feed.alerts.lifecycle import Lifecycle
from hemastream_services.alert_feed.alerts.stage import AlertFeed
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.alert_feed.settings import AlertSettings
from hemastream_services.console.store.access import users
from tests.console.harness import listed, run
from tests.console.messages import NOW, alert, score

PHONE = {"width": 360, "height": 740}


class Feed:
    """Of one patient. It reads what the console has published only when told to."""

    def __init__(self, site):
        self.site, self.state = site, None
        self.stage = AlertFeed(Lifecycle(Policy(AlertSettings())))

    def handle(self, message):
        outcome = self.stage.handle(message, self.state)
        self.state = outcome.state or self.state
        self.site.store(message, *(each for each in outcome.messages if isinstance(each, Alert)))

    def catch_up(self):
        for message in self.site.published(LAB_ALERT_EVENTS):
            self.handle(message)

    @property
    def alert(self):
        (current,) = self.state.alerts.values()
        return current.alert

    @property
    def path(self):
        return f"/alerts/{self.alert.alert_id}"

    def acknowledge(self, role, **seen):
        seen = {"revision": self.alert.revision} | seen
        answer = self.site.client(role).post(f"/api{self.path}/acknowledge", json=seen)
        assert answer.status_code == 202
        self.catch_up()


@pytest.fixture
def feed(site):
    feed = Feed(site)
    feed.handle(score(action="order_coagulation", at=NOW - timedelta(hours=5)))
    return feed


@pytest.fixture
def page(site, browser):
    with site.serving() as url:
        page = browser.new_page(viewport=PHONE, base_url=url)
        page.goto(users.login_link(site.database, url, "demo", "admin"))
        yield page
        page.close()


def save(page, outcome, comment=""):
    page.get_by_label("Outcome").select_option(label=outcome)
    page.get_by_label("Comment").fill(comment)
    page.locator("button.primary").click()


def test_a_colleagues_unseen_outcome_is_replaced_only_by_saving_again(feed, page):
    page.goto(feed.path)
    feed.acknowledge("reviewer", outcome="apl_confirmed")
    save(page, "Not leukaemia", "Sepsis")
    expect(page.get_by_text("reviewer has recorded “APL confirmed”")).to_be_in_viewport()
    expect(page.get_by_label("Comment")).to_have_value("Sepsis")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    expect(page).to_have_url(feed.path)
    feed.catch_up()
    assert feed.alert.known.leukaemia == "apl"

    page.locator("button.primary").click()
    expect(page.get_by_text("Recorded.", exact=True)).to_be_in_viewport()
    feed.catch_up()
    expect(page.locator("#summary")).to_contain_text("Not leukaemia")


def test_of_two_outcomes_saved_at_once_the_first_stands_and_the_second_is_told(site, feed, page):
    page.goto(feed.path)
    first = {"revision": 1, "outcome": "apl_confirmed"}
    site.client("reviewer").post(f"/api{feed.path}/acknowledge", json=first)
    save(page, "Not leukaemia")
    expect(page.get_by_text("the alert is still open")).to_be_in_viewport()
    feed.catch_up()
    expect(page.get_by_text("Your outcome was not applied.")).to_be_in_viewport()
    expect(page.locator("#summary")).to_contain_text("APL confirmed")


@pytest.mark.parametrize(
    ("first", "second", "known"),
    [
        ("apl_confirmed", {"revision": 1, "outcome": "not_leukaemia"}, "apl"),
        ("apl_confirmed", {"comment": "Seen"}, "apl"),
        ("apl_confirmed", {"outcome": "not_leukaemia"}, None),
        ("not_leukaemia", {"revision": 1, "outcome": "apl_confirmed"}, "apl"),
        ("under_review", {"revision": 1, "outcome": "other_leukaemia"}, "other_leukaemia"),
    ],
)
def test_the_api_accepts_every_acknowledgement_and_loses_no_finding(feed, first, second, known):
    feed.acknowledge("reviewer", outcome=first)
    feed.acknowledge("admin", **second)
    assert feed.alert.events[0].by == "admin"
    assert (feed.alert.known and feed.alert.known.leukaemia) == known


def test_a_line_break_counts_once_and_a_comment_too_long_is_shown_again(site, feed):
    client, csrf = site.session("reviewer")
    path, form = f"{feed.path}/acknowledge", {"csrf": csrf, "revision": 1, "outcome": ""}
    assert client.post(path, data=form | {"comment": "line\r\n" * 399}).status_code == 303
    refused = client.post(path, data=form | {"comment": "x" * 2001})
    assert refused.status_code == 422
    assert "may have 2,000 characters" in refused.text
    assert "x" * 2001 + "</textarea>" in refused.text


def test_an_alert_says_that_nobody_is_paged_until_a_channel_takes_its_latest_page(site, feed):
    client, _ = site.session("reader")

    def pages_say(text):
        return {text in client.get(path).text for path in ("/alerts", feed.path)}

    def attempt(number, failure, revision=1):
        about = {"alert_id": feed.alert.alert_id, "patient": feed.alert.patient, "at": NOW}
        how = {"channel": "webhook", "reason": "raised", "attempt": number, "failure": failure}
        feed.handle(DeliveryAttempted(id=f"attempt {number}", revision=revision, **about, **how))

    attempt(1, "The connection was refused.")
    assert pages_say("Nobody has been paged: sending failed.") == {True}
    attempt(2, None)
    assert pages_say("Nobody has been paged") == {False}
    feed.handle(score(revision=2, action="apl_alert"))
    assert pages_say("Nobody has been paged yet.") == {True}
    attempt(3, None)  # The first page, which another channel has taken only now.
    assert pages_say("Nobody has been paged yet.") == {True}
    values = Policy(AlertSettings()).in_force()
    site.store(SettingsInForce(id="settings", service="alert-feed", values=values, at=NOW))
    assert pages_say("Nobody has been paged: no channel is set.") == {True}
    attempt(4, None, feed.alert.raised_in)
    assert pages_say("Nobody has been paged") == {False}


def test_a_phone_shows_who_is_not_paged_and_what_changed_and_takes_a_long_comment(feed, page):
    page.goto(feed.path)
    expect(page.get_by_text("Nobody has been paged yet.")).to_be_in_viewport()
    worse = score(revision=2, action="order_coagulation")
    values = worse.assessment.values | {"Platelets_G_L": 9}
    assessment = worse.assessment.model_copy(update={"values": values})
    feed.handle(worse.model_copy(update={"assessment": assessment}))
    expect(page.locator("#history")).to_contain_text("(was 18)")
    save(page, "Under review", "line\n" * 399)
    expect(page).to_have_url(f"{feed.path}?sent=1")
    feed.catch_up()
    assert feed.alert.events[0].detail.count("line") == 399


def test_the_commands_and_the_apis_lists_give_the_outcome_that_holds(site, feed):
    def outcomes():
        client = site.client("reader")
        lists = [client.get(f"/api/{name}").json() for name in ("alerts", "admissions")]
        lists += [listed("alerts", "list"), listed("alerts", "list", "--all")]
        return {row["outcome"] for (row,) in lists}

    assert outcomes() == {None}
    feed.acknowledge("reviewer", outcome="not_leukaemia")
    assert outcomes() == {"not_leukaemia"}
    assert "not_leukaemia" in run("alerts", "list").stdout
    feed.handle(score(revision=2, action="apl_alert"))
    assert outcomes() == {None}


def test_a_dismissed_alert_shows_its_outcome_and_starts_afresh_when_it_reopens(site, feed, page):
    client, _ = site.session("reader")
    feed.acknowledge("reviewer", outcome="not_leukaemia")
    for path in (
        "/alerts?status=acknowledged",
        feed.path,
        "/patients",
        f"/patients/{feed.alert.key}",
    ):
        shown = client.get(path).text
        assert "Outcome: Not leukaemia" in shown, path
        assert feed.alert.next_step not in shown, path

    feed.handle(score(revision=2, action="apl_alert", at=NOW - timedelta(hours=1)))
    assert "Not leukaemia" not in client.get("/patients").text
    for path in ("/alerts", feed.path):
        page.goto(path)
        expect(page.locator(".when")).to_contain_text("Waiting 1 h")
        expect(page.get_by_text(feed.alert.next_step)).to_be_visible()
        expect(page.get_by_text("Outcome: Not leukaemia")).to_have_count(0)
    expect(page.get_by_label("Outcome")).to_have_value("")


def test_the_page_that_follows_an_acknowledgement_says_when_the_alert_reopens(site, feed):
    feed.acknowledge("reviewer")
    feed.handle(score(revision=2, action="apl_alert", at=NOW + timedelta(hours=1)))
    assert "has opened again" in site.client("reviewer").get(f"{feed.path}?sent=1").text


def test_the_patients_list_shows_a_new_score_that_raises_no_alert(site, page):
    page.clock.install()
    page.goto("/patients")
    site.store(score("QUIET"))
    page.clock.fast_forward(15_000)
    expect(page.get_by_role("link", name="QUIET")).to_be_visible()


def test_a_new_alert_is_seen_on_a_phone_wherever_the_page_is_scrolled(site, page):
    site.store(*(alert(f"OLD-{number}") for number in range(5)))
    page.goto("/alerts")
    site.store(alert("NEW", at=NOW + timedelta(seconds=1)))
    button = page.get_by_role("button", name="New: APL suspected")
    expect(button).to_be_in_viewport()
    button.click()
    expect(page.get_by_role("link", name="NEW", exact=True)).to_be_in_viewport()
    expect(button).to_be_hidden()

    page.goto(f"/alerts/{alert('NEW').alert_id}")
    page.locator("#history").scroll_into_view_if_needed()
    expect(page.get_by_text("5 more APL alerts are waiting.")).to_be_in_viewport()
