"""A release, taken from this clone's history and run with this environment's libraries."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support.availability import unavailable
from tests.support.command import HEMASTREAM

RELEASED = "92059c7"  # 0.1.0
_PACKAGES = ["schemas/hemastream_schemas", "shared/hemastream", "services/hemastream_services"]


class Version(NamedTuple):
    command: list
    variables: dict


CURRENT = Version([HEMASTREAM], {})


def install_release(folder):
    """It is pure Python, so unpacking it is enough, and needs no network."""
    git = ["git", "-C", Path(__file__).parents[2], "archive", RELEASED, *_PACKAGES]
    archive = subprocess.run(git, capture_output=True)
    if archive.returncode:
        unavailable(f"needs a clone that has commit {RELEASED}: run `git fetch --unshallow`")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)

    packages = [folder / each for each in _PACKAGES]
    variables = {"PYTHONPATH": os.pathsep.join(str(each.parent) for each in packages)}
    python = [sys.executable, "-P", "-c"]
    for package in packages:
        where = [*python, f"import {package.name} as it; print(*it.__path__, end='')"]
        found = subprocess.check_output(where, env=os.environ | variables, text=True)
        assert found == str(package), "the working copy would run in place of the release"
    return Version([*python, "from hemastream_services.cli.main import main; main()"], variables)
