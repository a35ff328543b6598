"""HAPI's validators for FHIR R4 and HL7 v2.5.1. Run as a module, it only fetches their jars."""

import subprocess
from pathlib import Path

from tests.servers.maven import jars_of
from tests.servers.server import program

FOLDER = Path(__file__).with_name("hapi_validator")
JVM_OPTIONS = ["-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def fetch():
    return jars_of(FOLDER / "pom.xml", "hapi")


def errors_in(files):
    """By the name of each `.json` or `.hl7` file that has any. The start is slow: call it once."""
    java = [program("java"), *JVM_OPTIONS, "-cp", f"{fetch()}/*", FOLDER / "Validate.java"]
    done = subprocess.run([*java, *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    errors = {}
    for line in done.stdout.splitlines():
        name, error = line.split("\t")
        errors.setdefault(name, []).append(error)
    return errors


if __name__ == "__main__":
    print(fetch())
