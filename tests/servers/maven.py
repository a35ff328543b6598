"""Java libraries, from Maven."""

import hashlib
import subprocess

from filelock import FileLock

from tests.servers.server import DOWNLOADS, program
from tests.support.availability import unavailable


def jars_of(pom, name):
    """The folder of the jars that a pom.xml names, which Maven resolves the first time."""
    jars = DOWNLOADS / f"{name}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}"
    DOWNLOADS.mkdir(exist_ok=True)
    with FileLock(DOWNLOADS / f"{name}.lock"):
        if not jars.is_dir():
            partial = jars.with_suffix(".partial")
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
            maven = subprocess.run(
                [program("mvn"), "--batch-mode", "--quiet", "--file", pom, *goal],
                capture_output=True,
                text=True,
            )
            if maven.returncode:
                unavailable(f"Maven could not resolve {name}: {maven.stdout}")
            partial.rename(jars)
    return jars
