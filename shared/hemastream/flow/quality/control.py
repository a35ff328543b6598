"""What is usual for one tube in this laboratory, and the findings on a file that is not."""

from collections.abc import Iterator, Sequence

import numpy as np

from hemastream.arrays import Floats, Integers, Mask, Stored
from hemastream.flow.fcs.markers import scatter_warning
from hemastream.flow.preparation.acquisition import Acquisition
from hemastream.flow.preparation.events import Box, Events
from hemastream.flow.preparation.panel import PanelTube, ScaleMode
from hemastream.flow.preparation.summary import TubeSummary
from hemastream.flow.quality.brightness import Brightness, find_landmarks
from hemastream.flow.quality.limits import upper_limit
from hemastream.flow.quality.strangeness import TileMining
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import QualityFinding, TubeQuality

_FEWEST_EVENTS = 100
_PART_OF_USUAL_EVENTS = 0.2
_UNEVEN_FLOW = 2.5
_DRIFT_IN_LEVELS = 4.0
_SATURATED = 0.05
_CHANCE = 0.001


class TubeControl(Record):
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

    @classmethod
    def learn(
        cls, tube: PanelTube, gate: Box, files: Sequence[TubeSummary], scale: ScaleMode
    ) -> "TubeControl":
        outside, landmarks = zip(*(_look(file, gate) for file in files), strict=True)
        runs = [file.acquisition for file in files]

        def limit(values: Sequence[float | Floats], at_least: float) -> Floats:
            return np.maximum(upper_limit(np.array(values), _CHANCE, anchor=0.8), at_least)

        usual_events = np.median([run.events for run in runs])
        return cls(
            tube=tube,
            gate=gate,
            tiles=TileMining.learn(outside),
            brightness=Brightness.learn(np.array(landmarks), tube.scales),
            fewest_events=int(max(_FEWEST_EVENTS, _PART_OF_USUAL_EVENTS * usual_events)),
            most_unevenness=limit([run.unevenness for run in runs], _UNEVEN_FLOW),
            most_drift=limit([run.drift for run in runs], _DRIFT_IN_LEVELS),
            most_saturation=limit([run.saturation for run in runs], _SATURATED),
            compensated_before=scale == "stored",
            usually_without_matrix=2 * sum(run.compensation == "absent" for run in runs)
            > len(runs),
        )

    def check(self, file: TubeSummary) -> TubeQuality:
        outside, landmarks = _look(file, self.gate)
        strangeness, columns = self.tiles.judge(outside)
        findings = [*self._acquisition(file.acquisition), *self._brightness(landmarks)]
        if strangeness > self.tiles.limit:
            reason = "The events lie unlike those of this laboratory's usual tubes, most on {}."
            findings.append(self._finding("strangeness", columns, reason))
        return TubeQuality(
            tube=self.tube.name,
            events=file.acquisition.events,
            strangeness=strangeness,
            limit=self.tiles.limit,
            findings=tuple(findings),
            notes=tuple(self._notes(file.acquisition)),
        )

    def _acquisition(self, run: Acquisition) -> Iterator[QualityFinding]:
        if run.events < self.fewest_events:
            reason = f"There are only {run.events:,} events; {self.fewest_events:,} are needed."
            yield QualityFinding(check="events", reason=reason)
        if run.compensation == "unusable" and not self.compensated_before:
            reason = "The file's spillover matrix is unusable, so the events are not compensated."
            yield QualityFinding(check="compensation", reason=reason)
        if run.compensation == "absent" and not (
            self.compensated_before or self.usually_without_matrix
        ):
            reason = "The file lacks the usual spillover matrix, so the events are not compensated."
            yield QualityFinding(check="compensation", reason=reason)
        if run.unevenness > self.most_unevenness:
            reason = (
                f"The event rate changed {run.unevenness:.1f}-fold during the run, as in a clog."
            )
            yield QualityFinding(check="flow", reason=reason)
        if (drifting := run.drift > self.most_drift).any():
            yield self._finding("drift", drifting, "The signal of {} changed during the run.")
        if (saturated := run.saturation > self.most_saturation).any():
            reason = f"Up to {run.saturation[saturated].max():.0%} of events are off scale on {{}}."
            yield self._finding("saturation", saturated, reason)

    def _brightness(self, landmarks: Floats) -> Iterator[QualityFinding]:
        dim, bright = self.brightness.judge(landmarks)
        if dim.any():
            reason = "The signal of {} is weaker than usual: check antibodies, gains and debris."
            yield self._finding("dim", dim, reason)
        if bright.any():
            reason = (
                "The signal of {} is stronger than usual: check stains, gains and compensation."
            )
            yield self._finding("bright", bright, reason)

    def _notes(self, run: Acquisition) -> Iterator[str]:
        if warning := scatter_warning(self.tube.markers):
            yield f"{warning} The model was trained without it."
        if (
            run.compensation == "absent"
            and self.usually_without_matrix
            and not self.compensated_before
        ):
            yield "Like the training files, it has no spillover matrix and is taken as compensated."
        piled_up = (run.saturation > _SATURATED) & (run.saturation <= self.most_saturation)
        if piled_up.any():
            markers = ", ".join(self._markers(piled_up))
            yield f"As in the training files, some events are off scale on {markers}."

    def _finding(self, check: str, columns: Integers | Mask, reason: str) -> QualityFinding:
        markers = self._markers(columns)
        return QualityFinding(
            check=check, markers=markers, reason=reason.format(", ".join(markers))
        )

    def _markers(self, columns: Integers | Mask) -> tuple[str, ...]:
        return tuple(np.array(self.tube.markers)[columns].tolist())


def _look(file: TubeSummary, gate: Box) -> tuple[Events, Floats]:
    """The events outside the gate, and the landmarks of brightness."""
    outside = everything = Events.of([file])
    if gate.intervals:
        outside = everything.rows(np.flatnonzero(~gate.contains(file.levels)))
    return outside, find_landmarks(outside, everything)
