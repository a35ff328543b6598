"""Two instances of the console behind nginx, which ends TLS."""

import ssl
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect

from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.simulation import simulate_case
from hemastream_schemas.topics import LAB_ALERT_EVENTS
from hemastream_services.console.store.access import throttle, users
from tests.console.harness import PASSWORD, Site
from tests.console.messages import alert
from tests.servers.nginx import Nginx
from tests.servers.server import HOST, free_port

NGINX_DEFAULT_BODY_BYTES = 2**20
# The page also polls, which would hide a proxy that holds events back.
NOTE_EVENTS = """
window.EventSource = class extends EventSource {
  constructor(url) {
    super(url);
    for (const kind of ["ping", "alert"]) {
      this.addEventListener(kind, () => (document.documentElement.dataset[kind] = "heard"));
    }
  }
};
"""

expect.set_options(timeout=60_000)


@pytest.fixture
def ports():
    return free_port(), free_port()


@pytest.fixture
def proxy(real_servers, ports):
    with Nginx(ports) as server:
        yield server


@pytest.fixture
def site(data_dir, proxy):
    return Site(data_dir, console={"public_url": proxy.url})


@pytest.fixture
def instances(site, ports):
    """Closing one stops it."""
    with ExitStack() as first, ExitStack() as second:
        for instance, port in zip((first, second), ports, strict=True):
            instance.enter_context(site.serving(port))
        yield first, second


@pytest.fixture
def page(browser, proxy, instances):
    # Chromium cannot be given an authority for one context. `client_at` checks the certificate.
    with browser.new_context(base_url=proxy.url, ignore_https_errors=True) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def enter(site, page):
    page.goto(users.login_link(site.database, site.settings.console.url, "demo", "admin"))


def client_at(address, proxy):
    trusting = ssl.create_default_context()
    proxy.authority.configure_trust(trusting)
    transport = httpx.HTTPTransport(verify=trusting, local_address=address)
    return httpx.Client(base_url=f"https://{HOST}:{proxy.port}", transport=transport, timeout=60)


def test_a_link_leads_through_the_login_to_an_acknowledgement_and_never_leaves_https(
    site, proxy, page
):
    site.add_user("on-call", "reviewer", PASSWORD)
    site.store(alert())
    path, asked = f"/alerts/{alert().alert_id}", []
    page.on("request", lambda request: asked.append(request.url))
    assert "strict-transport-security" in page.goto(path).headers
    page.get_by_label("Name").fill("on-call")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page).to_have_url(path)
    (cookie,) = page.context.cookies()
    assert (cookie["name"], cookie["secure"], cookie["httpOnly"]) == (
        "__Host-hemastream",
        True,
        True,
    )

    page.get_by_label("Comment").fill("Smear requested")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page).to_have_url(f"{path}?sent=1")
    (seen,) = site.published(LAB_ALERT_EVENTS)
    assert (seen.by, seen.comment) == ("on-call", "Smear requested")

    page.goto("/patients/")  # The one redirect that names the scheme and the host.
    expect(page).to_have_url("/patients")
    page.get_by_role("button", name="Log out").click()
    expect(page).to_have_url("/login")
    assert page.context.cookies() == []
    assert [url for url in asked if not url.startswith(f"{proxy.url}/")] == []


def test_the_feed_stays_live_on_either_instance_and_warns_when_there_is_none(
    site, proxy, page, instances, ports
):
    page.add_init_script(NOTE_EVENTS)
    enter(site, page)
    page.goto("/alerts?search=SIM-")
    expect(page.locator("html")).to_have_attribute("data-ping", "heard")
    site.store(alert("SIM-BOTH"))
    expect(page.locator("html")).to_have_attribute("data-alert", "heard")
    expect(page.get_by_role("link", name="SIM-BOTH")).to_be_visible()

    instances[0].close()
    site.store(alert("SIM-SECOND"))
    expect(page.get_by_role("link", name="SIM-SECOND")).to_be_visible()
    instances[1].close()
    expect(page.get_by_text("Disconnected.")).to_be_visible()
    site.store(alert("SIM-MISSED"))
    with site.serving(ports[0]):
        expect(page.get_by_role("link", name="SIM-MISSED")).to_be_visible()
        expect(page.get_by_text("Disconnected.")).to_be_hidden()
    assert "SIM-" not in proxy.log


def test_an_upload_passes_whole_and_two_cases_under_one_id_are_refused_in_the_form(site, page):
    def upload(*seeds):
        contents = [
            tube_to_fcs(tube, {"CASE NUMBER": f"A-10{seed}"})
            for seed in seeds
            for tube in simulate_case("CLL", seed, events=10_000)
        ]
        assert sum(map(len, contents)) > NGINX_DEFAULT_BODY_BYTES
        page.get_by_label("FCS or LMD files").set_input_files(
            [
                {"name": f"{number}.fcs", "mimeType": "application/octet-stream", "buffer": content}
                for number, content in enumerate(contents)
            ]
        )
        page.get_by_role("button", name="Make the report").click()

    enter(site, page)
    page.goto("/upload")
    page.get_by_label("Case id").fill("TYPED")
    upload(1, 2)
    expect(page.locator("form").get_by_role("alert")).to_contain_text("different cases")
    upload(1)
    expect(page.get_by_role("heading", name="TYPED")).to_be_visible()


def test_a_lockout_holds_on_both_instances_and_only_for_the_guessers_address(
    site, proxy, instances
):
    site.add_user("on-call", "reviewer", PASSWORD)

    def log_in(client, password, **headers):
        form = {"username": "on-call", "password": password}
        return client.post("/login", data=form, headers=headers).status_code

    with client_at("127.0.0.2", proxy) as guesser, client_at("127.0.0.3", proxy) as doctor:
        for _ in range(throttle.FOR_ACCOUNT_AT_ADDRESS):
            assert log_in(guesser, "wrong") == 401
        assert log_in(guesser, PASSWORD, **{"x-forwarded-for": "127.0.0.3"}) == 429
        assert log_in(doctor, PASSWORD) == 303
