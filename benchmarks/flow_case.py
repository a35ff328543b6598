"""One simulated case from files to diagnosis through the library, beside FlowKit; and scaling.

Times are processor time, which other work on the machine disturbs less than the clock.
"""

import tracemalloc
from dataclasses import replace
from functools import partial
from time import process_time

import flowkit
import numpy as np

from benchmarks.measuring import flow_model, scratch, show, side_by_side
from hemastream.flow.fcs import read_tube
from hemastream.flow.model import FlowModel
from hemastream.flow.overview import screen_case
from hemastream.flow.report import report_case
from hemastream.flow.simulation import simulate_cohort, write_case
from hemastream.flow.training import train
from hemastream.flow.tube import Tube

LOGICLE = flowkit.transforms.LogicleTransform(262144, 0.5, 4.5, 0)


def diagnose(model, files):
    """Reading, quality control, the overview and the committee."""
    tubes = [read_tube(file) for file in files]
    prepared = model.prepare(tubes)
    screened = screen_case({str(n): tube for n, tube in enumerate(tubes)}, model.panel.scale)
    return screened.overview, model.diagnose(prepared, model.check(prepared))


def report(model, files):
    return report_case(model, [read_tube(file) for file in files], "SIM")


def flowkit_preparation(files):
    """Reading, compensation and logicle: no quality control and no diagnosis."""
    for file in files:
        sample = flowkit.Sample(str(file), null_channel_list=["FS-A", "SS-A"])
        sample.apply_compensation(sample.metadata["spillover"])
        sample.apply_transform(LOGICLE)


def on_each(work, cases):
    for files in cases:
        work(files)


def peak_megabytes(work):
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def by_events(model, folder):
    for events, count in ((5_000, 12), (50_000, 12), (500_000, 2)):
        cohort = simulate_cohort(count, seed=902, events=events)
        cases = [write_case(case, folder / str(events)) for case in cohort]
        seconds = side_by_side(
            5,
            process_time,
            ours=partial(on_each, partial(diagnose, model), cases),
            peer=partial(on_each, flowkit_preparation, cases),
            report=partial(on_each, partial(report, model), cases),
        )
        show(f"3 x {events:,} events", seconds["ours"] / count, seconds["peer"] / count)
        show("  with the report", seconds["report"] / count)
        print(f"  peak memory: {peak_megabytes(partial(diagnose, model, cases[0])):.1f} MB")


def widened(read, markers):
    """The first tube, with copies of its stains in shuffled order up to this many markers."""
    tube = read()[0]
    channels = tube.description.channels
    stains = [i for i, channel in enumerate(channels) if channel.role == "fluorescence"]
    measured = sum(channel.role in ("scatter", "fluorescence") for channel in channels)
    copied = np.resize(stains, markers - measured)
    extra = [
        channels[i].model_copy(update={"name": f"X{n}", "marker": f"CD{300 + n}"})
        for n, i in enumerate(copied)
    ]
    noise = np.random.default_rng(0).permuted(tube.events[:, copied], axis=0)
    description = tube.description.model_copy(update={"channels": (*channels, *extra)})
    return [Tube(description, np.hstack([tube.events, noise]))]


def by_markers():
    for markers in (11, 33, 64):
        cohort = simulate_cohort(60, seed=903, events=5_000, mix={"normal": 1, "CLL": 1})
        model = train(
            [
                replace(case, tube_names=("1",), read=partial(widened, case.read, markers))
                for case in cohort
            ]
        )
        tubes = widened(simulate_cohort(1, seed=904)[0].read, markers)

        def work(model=model, tubes=tubes):
            prepared = model.prepare(tubes)
            model.diagnose(prepared, model.check(prepared))

        seconds = side_by_side(9, process_time, it=work)["it"]
        show(f"1 x 50,000 events in memory, {markers} markers", seconds)
        print(f"  peak memory: {peak_megabytes(work):.1f} MB")


if __name__ == "__main__":
    with scratch() as folder:
        by_events(FlowModel.load(flow_model(folder)), folder)
    by_markers()
