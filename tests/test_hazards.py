"""The page of hazards cites only tests that exist, and some for every hazard."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "hazards.md").read_text("utf-8")
TEST_ID = re.compile(r"`([^`]+)::([^`]+)`")


def exists(file, name):
    path = ROOT / file
    return path.is_file() and re.search(rf"^def {re.escape(name)}\(", path.read_text("utf-8"), re.M)


def test_every_test_that_is_cited_exists():
    assert [cited for cited in TEST_ID.findall(PAGE) if not exists(*cited)] == []


def test_every_hazard_cites_a_test():
    hazards = PAGE.split("\n### ")[1:]
    assert hazards
    assert [each.partition("\n")[0] for each in hazards if not TEST_ID.search(each)] == []
