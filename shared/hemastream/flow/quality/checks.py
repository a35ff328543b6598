"""The checks on one tube, in the order in which their findings are reported."""

import numpy as np

from hemastream.arrays import Floats, Integers, Mask, Stored
from hemastream.flow.preparation.acquisition import Acquisition
from hemastream.flow.preparation.events import Box
from hemastream.flow.preparation.panel import PanelTube
from hemastream.flow.quality.brightness import Brightness
from hemastream.flow.quality.strangeness import TileMining
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import QualityFinding


class UsualTube(Record):
    """What a laboratory's tubes are like, as learned from its training files."""

    tube: PanelTube
    gate: Box
    tiles: TileMining
    brightness: Brightness
    fewest_events: int
    most_unevenness: float
    most_drift: Stored
    most_saturation: Stored
    compensated_before: bool
    """The values are taken as stored, so a file's word on compensation does not matter."""
    usually_without_matrix: bool

    def markers_at(self, columns: Integers | Mask) -> tuple[str, ...]:
        return tuple(np.array(self.tube.markers)[columns].tolist())


def run_checks(
    usual: UsualTube, run: Acquisition, landmarks: Floats, strange: tuple[str, ...]
) -> tuple[QualityFinding, ...]:
    """A check is a name, whether it failed (or on which markers), and what to say then."""
    dim, bright = map(usual.markers_at, usual.brightness.judge(landmarks))
    saturated = run.saturation > usual.most_saturation
    off_scale = run.saturation[saturated].max(initial=0)
    matrix = None if usual.compensated_before else run.compensation
    checks: list[tuple[str, bool | tuple[str, ...], str]] = [
        (
            "events",
            run.events < usual.fewest_events,
            f"There are only {run.events:,} events; {usual.fewest_events:,} are needed.",
        ),
        (
            "compensation",
            matrix == "unusable",
            "The file's spillover matrix is unusable, so the events are not compensated.",
        ),
        (
            "compensation",
            matrix == "absent" and not usual.usually_without_matrix,
            "The file lacks the usual spillover matrix, so the events are not compensated.",
        ),
        (
            "flow",
            run.unevenness > usual.most_unevenness,
            f"The event rate changed {run.unevenness:.1f}-fold during the run, as in a clog.",
        ),
        (
            "drift",
            usual.markers_at(run.drift > usual.most_drift),
            "The signal of {} changed during the run.",
        ),
        (
            "saturation",
            usual.markers_at(saturated),
            f"Up to {off_scale:.0%} of events are off scale on {{}}.",
        ),
        ("dim", dim, "The signal of {} is weaker than usual: check antibodies, gains and debris."),
        (
            "bright",
            bright,
            "The signal of {} is stronger than usual: check stains, gains and compensation.",
        ),
        (
            "strangeness",
            strange,
            "The events lie unlike those of this laboratory's usual tubes, most on {}.",
        ),
    ]
    return tuple(_finding(name, failed, reason) for name, failed, reason in checks if failed)


def _finding(check: str, failed: bool | tuple[str, ...], reason: str) -> QualityFinding:
    markers = failed if isinstance(failed, tuple) else ()
    return QualityFinding(check=check, markers=markers, reason=reason.format(", ".join(markers)))
