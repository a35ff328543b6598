"""The manual is true: its `sh` blocks run, its links lead somewhere, and it names every setting."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from pydantic import BaseModel

from hemastream_services.app.settings import Settings
from tests.support.command import HEMASTREAM

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("sh"))
def test_the_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(HEMASTREAM).parent}{os.pathsep}{os.environ['PATH']}")
    script = "\n".join(blocks(page, "sh"))
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_setting_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    names = set()
    for name, field in Settings.model_fields.items():
        is_section = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
        names |= set(field.annotation.model_fields) if is_section else {name}
    assert {name for name in names if name not in manual.lower()} == set()
