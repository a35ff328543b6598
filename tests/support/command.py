"""Runs `hemastream` as a user does."""

import json
import subprocess
import sys
from pathlib import Path

HEMASTREAM = str(Path(sys.executable).with_name("hemastream"))


def hemastream(*arguments, check=True, **options):
    done = subprocess.run(
        [HEMASTREAM, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def hemastream_json(*arguments, **options):
    printed = hemastream(*arguments, "--json", **options).stdout
    return [json.loads(line) for line in printed.splitlines()]
