"""What is usual for one tube in this laboratory, and the findings on a file that is not."""

from collections.abc import Iterator, Sequence

import numpy as np

from hemastream.arrays import Floats
from hemastream.flow.fcs.markers import scatter_warning
from hemastream.flow.preparation.acquisition import Acquisition
from hemastream.flow.preparation.events import Box, Events
from hemastream.flow.preparation.panel import PanelTube, ScaleMode
from hemastream.flow.preparation.summary import TubeSummary
from hemastream.flow.quality import limits
from hemastream.flow.quality.brightness import Brightness, find_landmarks
from hemastream.flow.quality.checks import UsualTube, run_checks
from hemastream.flow.quality.setup import Setup, find_changes
from hemastream.flow.quality.strangeness import TileMining
from hemastream_schemas.diagnoses import PanelChange, TubeQuality
from hemastream_schemas.tubes import TubeDescription


class TubeControl(UsualTube):
    setup: Setup | None = None
    """None in a model of format version 1."""

    @classmethod
    def learn(
        cls, tube: PanelTube, gate: Box, files: Sequence[TubeSummary], scale: ScaleMode
    ) -> "TubeControl":
        outside, landmarks = zip(*(_look(file, gate) for file in files), strict=True)
        runs = [file.acquisition for file in files]

        def limit(values: Sequence[float | Floats], at_least: float) -> Floats:
            return np.maximum(limits.upper_limit(np.array(values), limits.RUN_CHANCE), at_least)

        usual_events = np.median([run.events for run in runs])
        return cls(
            tube=tube,
            setup=Setup.learn([run.description for run in runs]),
            gate=gate,
            tiles=TileMining.learn(outside),
            brightness=Brightness.learn(np.array(landmarks), tube.scales),
            fewest_events=int(
                max(limits.FEWEST_EVENTS, limits.PART_OF_USUAL_EVENTS * usual_events)
            ),
            most_unevenness=limit([run.unevenness for run in runs], limits.UNEVEN_FLOW),
            most_drift=limit([run.drift for run in runs], limits.DRIFT_IN_LEVELS),
            most_saturation=limit([run.saturation for run in runs], limits.SATURATED),
            compensated_before=scale == "stored",
            usually_without_matrix=2 * sum(run.compensation == "absent" for run in runs)
            > len(runs),
        )

    def check(self, file: TubeSummary) -> TubeQuality:
        outside, landmarks = _look(file, self.gate)
        if file.absent:
            landmarks[list(file.absent)] = np.nan  # Neither under nor over any limit.
        strangeness, columns = self.tiles.judge(outside, file.absent)
        strange = self.markers_at(columns) if strangeness > self.tiles.limit else ()
        return TubeQuality(
            tube=self.tube.name,
            events=file.acquisition.events,
            strangeness=strangeness,
            limit=self.tiles.limit,
            findings=run_checks(self, file.acquisition, landmarks, strange),
            notes=tuple(self._notes(file.acquisition)),
            changes=self.changes(file.acquisition.description),
        )

    def changes(self, file: TubeDescription) -> tuple[PanelChange, ...]:
        return find_changes(self.tube, self.setup, file)

    def _notes(self, run: Acquisition) -> Iterator[str]:
        if self.setup is None:
            yield "This older model cannot notice a new dye or instrument. Train it again."
        if warning := scatter_warning(self.tube.markers):
            yield f"{warning} The model was trained without it."
        if (
            run.compensation == "absent"
            and self.usually_without_matrix
            and not self.compensated_before
        ):
            yield "Like the training files, it has no spillover matrix and is taken as compensated."
        piled_up = (run.saturation > limits.SATURATED) & (run.saturation <= self.most_saturation)
        if piled_up.any():
            markers = ", ".join(self.markers_at(piled_up))
            yield f"As in the training files, some events are off scale on {markers}."


def _look(file: TubeSummary, gate: Box) -> tuple[Events, Floats]:
    """The events outside the gate, and the landmarks of brightness."""
    outside = everything = Events.of([file])
    if gate.intervals:
        outside = everything.rows(np.flatnonzero(~gate.contains(file.levels)))
    return outside, find_landmarks(outside, everything)
