"""The manual is true: its `sh` blocks run, its links lead somewhere, and it names every setting."""

import os
import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from hemastream_services.app.settings import Settings
from tests.end_to_end.newcomer import Newcomer, shell
from tests.support.command import HEMASTREAM

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FIRST_MONTH = ROOT / "docs" / "first-month.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def commands_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(HEMASTREAM).parent}{os.pathsep}{os.environ['PATH']}")
    # Examples this small take longer to start further workers than to run.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "sh") and page != FIRST_MONTH],
    ids=lambda page: page.name,
)
def test_the_commands_run(page, tmp_path):
    shell("\n".join(blocks(page, "sh")), tmp_path)


def test_the_first_month_goes_as_it_says(tmp_path):
    with Newcomer(tmp_path) as newcomer:
        newcomer.follow(FIRST_MONTH.read_text())
        pages = newcomer.pager_printed(2)
    assert len(pages) == 2, "the test page and the live alert, but not the silent one"
    assert "APL" in pages[1]
    assert "SIM-005" not in pages[1]
    assert (tmp_path / "SIM-2-0001.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for each in get_args(annotation) for model in models_in(each)]


def names_in(model):
    """Its settings, and those of the tables within it, such as a site's."""
    for name, field in model.model_fields.items():
        yield name
        for inner in models_in(field.annotation):
            yield from names_in(inner)


def text_on(section):
    """Its row and its own part of the configuration page, and the pages that the row links to."""
    page = (ROOT / "docs" / "configuration.md").read_text()
    title = "General" if section is None else re.escape(f"`[{section}]`")
    own = re.findall(rf"^#+ {title}\n(.*?)^#", page, re.DOTALL | re.MULTILINE)
    row = "".join(re.findall(rf"^\| {title} \|.*", page, re.MULTILINE))
    linked = [(ROOT / "docs" / link).read_text() for link in re.findall(r"\]\(([^)#]+)", row)]
    return "\n".join([row, *own, *linked])


def named_as_code(text):
    """An example in a block does not say what a setting means, so it does not count."""
    prose = re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)
    return set(re.findall(r"`(?:\w+\.)?(\w+)(?: = [^`]*)?`", prose))


SECTIONS = {name: models_in(field.annotation) for name, field in Settings.model_fields.items()}
SETTINGS = {name: set(names_in(*model)) for name, model in SECTIONS.items() if model}
SETTINGS[None] = SECTIONS.keys() - SETTINGS.keys()


@pytest.mark.parametrize("section", SETTINGS, ids=lambda section: section or "general")
def test_every_setting_is_documented(section):
    assert sorted(SETTINGS[section] - named_as_code(text_on(section))) == []
