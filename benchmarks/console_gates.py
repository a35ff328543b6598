"""Times drawing a gate over HTTP, on a simulated CLL tube.

python -m benchmarks.console_gates [--events N]
"""

import argparse
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from hemastream.flow.tube import stains_of
from hemastream_schemas.gates import MOST_VERTICES, Gate, Polygon
from tests.console.harness import Site

REPEATS = 9


def milliseconds(client: httpx.Client, requests: list[httpx.Request]) -> float:
    started = time.perf_counter()
    for request in requests:
        client.send(request).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def largest_gate(tube_id: str, axes: dict[str, list[float]]) -> Gate:
    """An ellipse with the most vertices allowed, around the upper two thirds of CD19."""
    (left, right), (_, top) = axes["CD19"], axes["SSC"]
    angles = np.linspace(0, 2 * np.pi, MOST_VERTICES, endpoint=False)
    x = left + (right - left) * (2 + np.cos(angles)) / 3
    vertices = np.c_[x, top * np.sin(angles)].round(3).tolist()
    polygon = Polygon(x="CD19", y="SSC", vertices=vertices)
    return Gate(name="B cells", tube_id=tube_id, polygons=(polygon,))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=500_000)
    events = parser.parse_args().events
    with TemporaryDirectory() as folder:
        site = Site(Path(folder))
        case = site.scored_case(None, "SIM-1", events=events)
        tube = next(each for each in case.tubes if "Kappa" in stains_of(each.description))
        headers = {"authorization": f"Bearer {site.secret('reader', 'token')}"}
        with site.serving() as url, httpx.Client(headers=headers, trust_env=False) as client:
            base = f"{url}/api/reports/{case.key}"
            opening = client.build_request("GET", f"{base}/tubes/{tube.id}")
            print(f"Open the tube: {milliseconds(client, [opening]):.0f} ms")
            opened = client.send(opening).json()
            gate = largest_gate(tube.id, opened["axes"])
            measuring = client.build_request("POST", f"{base}/gates", json=gate.model_dump())
            plots = [
                client.build_request(
                    "GET",
                    f"{base}/tubes/{tube.id}/plot",
                    params={k: v for k, v in plot.items() if v} | {"gate": gate.model_dump_json()},
                )
                for plot in opened["plots"]
            ]
            for name, requests in (("Measure", [measuring]), (f"Draw {len(plots)} plots", plots)):
                first, *later = (milliseconds(client, requests) for _ in range(1 + REPEATS))
                print(f"{name}: first {first:.0f} ms, then a median of {median(later):.0f} ms")
            print(client.send(measuring).json()["size"])


if __name__ == "__main__":
    main()
