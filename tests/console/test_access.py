import re
from datetime import timedelta

import pytest
from fastapi.routing import APIRoute
from pydantic import ValidationError

from hemastream_schemas.topics import LAB_ALERT_EVENTS
from hemastream_services.console.settings import ConsoleSettings
from hemastream_services.console.store.access import throttle, users
from hemastream_services.console.web.app import API, PAGES
from hemastream_services.console.web.security import MAX_BODY_BYTES
from tests.console.harness import PASSWORD, Site
from tests.console.messages import alert, letter, report, score

PUBLIC = {"GET /login", "POST /login", "GET /healthz", "GET /readyz"}
REVIEWERS = {
    "POST /alerts/{alert_id}/acknowledge",
    "POST /cases/{case}/review",
    "POST /patients/{patient_key}/end-known-leukaemia",
    "POST /api/patients/{patient_key}/end-known-leukaemia",
    "POST /cases/{case}/tubes/{tube_id}/withdraw",
    "POST /api/reports/{case}/tubes/{tube_id}/withdraw",
    "GET /upload",
    "POST /upload",
    "POST /api/alerts/{alert_id}/acknowledge",
    "POST /api/reports/{case}/reviews",
    "POST /api/upload",
}
ADMINS = {
    "POST /dead-letters/{letter_id}/replay",
    "POST /dead-letters/{letter_id}/dismiss",
    "GET /api/reviews.zip",
    "GET /audit",
}
ROUTES = sorted(
    f"{method} {route.path}"
    for router in (*PAGES, *API)
    for route in router.routes
    if isinstance(route, APIRoute)
    for method in route.methods
)
PRIVATE = [route for route in ROUTES if route not in PUBLIC]
ACKNOWLEDGE = f"/alerts/{alert('SECRET').alert_id}/acknowledge"


@pytest.fixture
def site(site):
    site.store(alert("SECRET"), score("SECRET"), report("SECRET"), letter(score("SECRET")))
    return site


def ask(client, route, **options):
    method, path = route.split()
    real = {
        "alert_id": alert("SECRET").alert_id,
        "case": report("SECRET").key,
        "patient_key": score("SECRET").key,
        "tube_id": "unknown",
        "tube": "1",
        "letter_id": letter(score("SECRET")).id,
    }
    # A stream would never end, so it is given a position that is refused after the role's check.
    params = {"after": -1} if path == "/api/events" else {}
    return client.request(method, path.format(**real), params=params, **options)


def log_in(client, name="on-call", password=PASSWORD, **fields):
    return client.post("/login", data={"username": name, "password": password, **fields})


def test_without_a_login_only_the_login_page_static_files_and_health_checks_answer(site):
    assert set(ROUTES) >= PUBLIC | REVIEWERS | ADMINS
    unlisted = ["GET /api/openapi.json", "GET /api/new", "GET /docs", "GET /metrics", "PUT /new"]
    for client in (site.client(), site.client(cookies={"hemastream": "guess"})):
        for route in PRIVATE + unlisted:
            answer = ask(client, route)
            assert answer.status_code == (401 if " /api/" in route else 303), route
            assert "SECRET" not in answer.text
        for path in ("/login", "/healthz", "/readyz", "/static/console.css"):
            assert client.get(path).status_code == 200


@pytest.mark.parametrize(
    ("role", "forbidden"), [("reader", REVIEWERS | ADMINS), ("reviewer", ADMINS), ("admin", set())]
)
def test_each_route_answers_exactly_the_roles_that_it_should(site, role, forbidden):
    client = site.client(role)
    answers = {route: ask(client, route) for route in PRIVATE}
    assert {route for route, answer in answers.items() if answer.status_code == 403} == forbidden
    assert not any("SECRET" in answers[route].text for route in forbidden)
    assert {answer.status_code for answer in answers.values()} <= {200, 202, 303, 403, 422}


def test_no_form_is_accepted_from_a_session_without_its_csrf_token(site):
    client, token = site.session("admin")
    _, of_another_session = site.session("admin")
    for route in (route for route in PRIVATE if route.startswith("POST")):
        for wrong in ({}, {"csrf": "é"}, {"csrf": of_another_session}):
            assert ask(client, route, data=wrong).status_code == 403, route
    assert site.published(LAB_ALERT_EVENTS) == []
    assert client.post(ACKNOWLEDGE, data={"csrf": token, "revision": 1}).status_code == 303


def test_a_foreign_origin_or_host_is_refused(site):
    client, token = site.session("admin")
    form = {"csrf": token, "revision": 1}
    for origin in ("https://elsewhere.example", "null", "http://127.0.0.1:9999"):
        for path in (ACKNOWLEDGE, "/login"):
            assert client.post(path, data=form, headers={"origin": origin}).status_code == 403
    for host in ("elsewhere.example", "127.0.0.1.elsewhere.example:8000"):
        assert client.get("/alerts", headers={"host": host}).status_code == 400


def test_logging_in_returns_to_the_alert_and_logging_out_ends_the_session(site):
    site.add_user("on-call", "reviewer", PASSWORD)
    client, wanted = site.client(), f"/alerts/{alert('SECRET').alert_id}"
    assert client.get(wanted).headers["location"] == f"/login?next={wanted}"
    assert log_in(client, password="not the password").status_code == 401
    answer = log_in(client, "On-Call ", next=wanted)
    assert answer.headers["location"] == wanted
    assert re.search("HttpOnly.*SameSite=lax", answer.headers["set-cookie"])
    page, copy = client.get(wanted), site.client(cookies=dict(client.cookies))
    assert "script-src 'self'" in page.headers["content-security-policy"]
    assert page.headers["cache-control"] == "no-store"
    client.post("/logout", data={"csrf": re.search('"csrf" value="(\\w+)', page.text)[1]})
    assert copy.get(wanted).status_code == 303


@pytest.mark.parametrize("elsewhere", ["//elsewhere.example", "/\\elsewhere", "https://x.example"])
def test_a_login_link_works_once_and_never_leads_elsewhere(site, elsewhere):
    link = users.login_link(site.database, site.settings.console.url, "demo", "admin")
    client = site.client()
    assert client.get(f"{link}&next={elsewhere}").headers["location"] == "/alerts"
    assert "SECRET" in client.get("/alerts").text
    assert site.client().get(link).status_code == 401


def test_a_user_without_a_password_cannot_log_in_with_an_empty_one(site):
    site.add_user("on-call", "admin")
    assert log_in(site.client(), password="").status_code == 401


def test_a_secret_is_good_only_for_its_own_purpose_and_lifetime(site):
    expired = site.write(users.issue, site.add_user("old", "admin"), "token", timedelta(days=-1))
    for secret in (expired, site.secret("admin", "session"), site.secret("admin", "link")):
        answer = site.client().get("/api/alerts", headers={"authorization": f"Bearer {secret}"})
        assert answer.status_code == 401


def test_guessing_is_throttled_without_locking_the_user_out_elsewhere(site_on_each_database):
    site = site_on_each_database
    site.add_user("on-call", "reviewer", PASSWORD)
    guesser = site.client(client=("192.0.2.1", 1))
    for _ in range(throttle.FOR_ACCOUNT_AT_ADDRESS):
        assert log_in(guesser, password="wrong").status_code == 401
    assert log_in(guesser).status_code == 429
    assert log_in(site.client()).status_code == 303


def test_behind_https_the_cookie_is_secure_and_plain_http_is_refused(data_dir):
    site = Site(data_dir, console={"public_url": "https://console.example"})
    answer = site.client().get(users.login_link(site.database, "", "demo", "admin"))
    assert re.match("__Host-.*Secure", answer.headers["set-cookie"])
    assert "strict-transport-security" in answer.headers
    with pytest.raises(ValidationError, match="https"):
        ConsoleSettings(public_url="http://console.example")


def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(site):
    large = b"a=" + b"x" * MAX_BODY_BYTES
    form = {"content-type": "application/x-www-form-urlencoded"}
    for client, path in ((site.client(), "/login"), (site.client("reader"), "/api/upload")):
        for body in (large, iter([large])):
            assert client.post(path, content=body, headers=form).status_code == 413


def test_deeply_nested_json_is_refused(site):
    headers = {"content-type": "application/json"}
    answer = site.client("reader").post("/api/calculator", content="[" * 60_000, headers=headers)
    assert answer.status_code in (400, 422)


def test_one_callers_flood_is_refused_and_spares_the_others(data_dir):
    site = Site(data_dir, console={"requests_per_minute": 3})
    flooder = site.client("reader")
    assert 429 in [flooder.get("/api/alerts").status_code for _ in range(8)]
    assert site.client("reviewer").get("/api/alerts").status_code == 200


@pytest.mark.parametrize(
    "route",
    [
        "GET /alerts",
        "GET /alerts/{alert_id}",
        "GET /patients",
        "GET /patients/{patient_key}",
        "GET /status",
        "GET /api/alerts",
        "GET /api/alerts/{alert_id}",
        "GET /api/admissions",
        "GET /api/patients/{patient_key}",
    ],
)
def test_seeing_a_patient_is_audited_once(site, route):
    client = site.client("reader")
    assert all("SECRET" in ask(client, route).text for _ in range(2))
    assert [actor for actor, _ in site.audited(score("SECRET").key)] == ["reader"]
