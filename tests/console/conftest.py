import shutil

import pytest
from playwright.sync_api import sync_playwright

from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.training import train
from tests.console.harness import EVENTS, MIX, PHONE, Site
from tests.support.availability import unavailable


@pytest.fixture
def site(data_dir):
    return Site(data_dir)


@pytest.fixture(params=["sqlite", "postgresql"])
def site_on_each_database(request, data_dir):
    if request.param == "sqlite":
        yield Site(data_dir)
        return
    site = Site(data_dir, database_url=request.getfixturevalue("postgres").new_database())
    yield site
    site.database.engine.dispose()


@pytest.fixture(scope="session")
def flow_model():
    return train(simulate_cohort(24, 1, events=EVENTS, mix=MIX))


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        unavailable("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport=PHONE), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    yield page
    page.close()
    assert errors == []
