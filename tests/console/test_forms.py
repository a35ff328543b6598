"""What happens to a form that cannot be accepted."""

import pytest
from playwright.sync_api import expect

from hemastream_schemas.topics import LAB_ALERT_EVENTS
from hemastream_services.console.store.access import users
from hemastream_services.console.store.flow import reviews
from tests.console.messages import alert, report

ALERT = f"/alerts/{alert().alert_id}"
TYPED = "Smear seen\nATRA started"

expect.set_options(timeout=60_000)


@pytest.fixture
def url(site):
    site.store(alert(), report())
    with site.serving() as url:
        yield url


@pytest.fixture
def page(site, url, browser):
    with browser.new_context(viewport={"width": 375, "height": 740}) as context:
        page = context.new_page()
        log_in_another_tab(site, url, page, "first")
        yield page


def log_in_another_tab(site, url, page, name):
    link = users.login_link(site.database, url, name, "reviewer")
    page.context.request.get(link, max_redirects=0)


def send(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).click()


@pytest.mark.parametrize(
    ("path", "button"), [(ALERT, "Acknowledge"), (f"/cases/{report().key}", "Sign the report")]
)
def test_input_outlives_the_session_and_is_saved_after_a_new_login(site, url, page, path, button):
    def comments():
        saved = site.published(LAB_ALERT_EVENTS) + site.read(reviews.reviews_of, report())
        return [each.comment.splitlines() for each in saved]

    page.goto(url + path)
    page.get_by_label("Comment").fill(TYPED)
    site.write(users.revoke_all, users.User("first", "reviewer"), "test")
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.locator("#unsent")).to_contain_text("Your session has ended")
    expect(page.locator("#unsent")).to_be_in_viewport()
    assert comments() == []
    log_in_another_tab(site, url, page, "first")
    send(page, button)
    assert comments() == [TYPED.splitlines()]


def test_after_anothers_login_a_form_asks_first_and_logging_out_works(site, url, page):
    page.goto(url + ALERT)
    log_in_another_tab(site, url, page, "second")
    page.get_by_role("button", name="Acknowledge", exact=True).click()
    expect(page.locator("#unsent")).to_contain_text("now logged in as second")
    assert site.published(LAB_ALERT_EVENTS) == []
    log_in_another_tab(site, url, page, "second")
    send(page, "Log out")
    assert page.url == f"{url}/login"
    assert page.context.request.get(f"{url}/api/session").status == 401


def test_without_a_script_the_login_page_says_that_nothing_was_saved(site):
    client = site.client(follow_redirects=True)
    referer = {"referer": f"{site.settings.console.url}{ALERT}?sent=1"}
    answer = client.post(f"{ALERT}/acknowledge", data={"revision": 1}, headers=referer)
    assert "was not saved" in answer.text
    assert f'name="next" value="{ALERT}"' in answer.text
    assert "was not saved" not in client.post("/logout").text


@pytest.mark.parametrize(
    ("role", "path", "fields", "status"),
    [
        ("reviewer", f"{ALERT}/acknowledge", {"revision": "none"}, 422),
        ("reviewer", f"{ALERT}/acknowledge", {"csrf": "of an earlier session"}, 403),
        ("reviewer", "/alerts/erased/acknowledge", {}, 404),
        ("reader", f"{ALERT}/acknowledge", {}, 403),
    ],
)
def test_a_refused_form_gives_back_what_was_typed_as_text(site, role, path, fields, status):
    site.store(alert())
    client, token = site.session(role)
    form = {"csrf": token, "revision": 1, "comment": "<b>Smear seen"} | fields
    answer = client.post(path, data=form, headers={"referer": site.settings.console.url + ALERT})
    assert answer.status_code == status
    for text in ("<h1>Not saved", "&lt;b&gt;Smear seen", f'href="{ALERT}"'):
        assert text in answer.text
    assert token not in answer.text


@pytest.mark.parametrize(("day", "reason"), [("1999-01-01", "2000"), ("20266-01-01", "as a date")])
def test_a_period_that_cannot_be_used_is_explained_beside_its_form(url, page, day, reason):
    page.goto(f"{url}/statistics")
    page.get_by_label("First day").fill(day)
    send(page, "Show")
    expect(page.locator("main").get_by_role("alert")).to_contain_text(reason)
    expect(page.get_by_label("First day")).to_have_value(day)


def test_a_period_at_the_start_of_the_calendar_is_refused(site):
    assert site.client("reader").get("/api/statistics?last_day=0001-01-01").status_code == 422
