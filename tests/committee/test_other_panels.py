"""Panels and diseases that have nothing to do with the simulated laboratory's."""

import numpy as np
import pytest

from hemastream.flow.manifest import LabelledCase
from hemastream.flow.training import train
from hemastream.flow.tube import Tube
from hemastream_schemas.tubes import Channel, TubeDescription
from tests.committee.cohorts import diagnose


def tube(markers, diagnosis, seed, events=1500):
    """Blasts have M0 and `atypical T` cells M1. Past two markers, the last is a dead detector."""
    rng = np.random.default_rng(seed)
    values = rng.normal(50, 100, (events, markers))
    values[rng.random(events) < rng.uniform(0.3, 0.5), 1] += rng.lognormal(7.5, 0.1)
    if diagnosis != "reactive":
        clone = rng.random(events) < rng.uniform(0.05, 0.4)
        values[clone, int(diagnosis != "blasts")] += rng.lognormal(10.5, 0.3, clone.sum())
    values[:, max(markers - 1, 2) :] = 0
    channels = [
        Channel(name=f"M{i}", label="", marker=f"M{i}", role="fluorescence", range=2**18)
        for i in range(markers)
    ]
    description = TubeDescription(channels=channels, events=events, compensation="applied")
    return Tube(description, values.astype(np.float32))


@pytest.mark.parametrize("markers", [2, 30])
def test_any_markers_and_labels_train_and_no_gate_is_forced(markers):
    diagnoses = ["reactive", "reactive", "blasts", "atypical T"] * 8
    cases = [
        LabelledCase(str(seed), name, ("A",), lambda n=name, s=seed: [tube(markers, n, s)])
        for seed, name in enumerate(diagnoses)
    ]
    model = train(cases, normal="Reactive")
    assert not model.simulated
    assert not model.knowledge.controls[0].gate.intervals
    for seed, name in enumerate(diagnoses[:8], start=100):
        said = diagnose([tube(markers, name, seed)], model)
        assert (said.label, said.normal) == (name, name == "reactive")
