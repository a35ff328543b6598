"""`flow train` on 512 simulated cases, beside FlowSOM with a random forest on the same files."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.measuring import run_measured, scratch, show
from hemastream.flow.fcs import read_tube
from hemastream.flow.linear import linear_events
from hemastream.flow.manifest import read_manifest
from hemastream.flow.preparation.panel import measured_columns
from hemastream.flow.simulation import simulate_cohort, write_cohort
from tests.support.command import HEMASTREAM

POOLED_PER_CASE = 500
NODES = 100


def train_flowsom(manifest):
    """Given every advantage: our reader, arcsinh for logicle, and the bare map with no AnnData."""
    from flowsom.models import SOMEstimator
    from sklearn.ensemble import RandomForestClassifier

    def events_of(file, every=1):
        tube = read_tube(file)
        columns = list(measured_columns(tube.description).values())
        return np.arcsinh(linear_events(tube)[::every, columns] / 150)

    cases, features = read_manifest(manifest), []
    for files in zip(*(case.files for case in cases), strict=True):
        pooled = np.vstack([events_of(file, 50_000 // POOLED_PER_CASE) for file in files])
        som = SOMEstimator(xdim=10, ydim=10, seed=0).fit(pooled)
        nodes = (som.predict(events_of(file)).astype(int) for file in files)
        features.append([np.bincount(each, minlength=NODES) / len(each) for each in nodes])
    RandomForestClassifier(n_jobs=2).fit(np.hstack(features), [case.diagnosis for case in cases])


def main():
    with scratch() as folder:
        manifest = write_cohort(simulate_cohort(512, seed=905), folder / "cohort")
        small = write_cohort(simulate_cohort(64, seed=906), folder / "small")
        for what, cohort in (("64 cases", small), ("512 cases", manifest)):
            ours, memory, _ = run_measured(
                HEMASTREAM, "flow", "train", cohort, "--out", folder / "m"
            )
            peer, peer_memory, _ = run_measured(sys.executable, "-m", __spec__.name, cohort)
            show(f"Training on {what} of 3 x 50,000 events", ours, peer)
            print(f"  peak memory: {memory:.0f} MB; peer {peer_memory:.0f} MB")


if __name__ == "__main__":
    train_flowsom(Path(sys.argv[1])) if sys.argv[1:] else main()
