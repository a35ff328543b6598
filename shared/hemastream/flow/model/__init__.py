"""A laboratory's trained flow model: its panel, quality control and committee."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
import orjson
from numpy.typing import NDArray

from hemastream.errors import InputError
from hemastream.flow.committee.committee import Committee
from hemastream.flow.committee.prior import Adaptation
from hemastream.flow.model.adaptation_card import describe_adaptation
from hemastream.flow.model.card import TrainingRecord, write_card
from hemastream.flow.preparation.levels import PreparedCase, prepare_case
from hemastream.flow.preparation.panel import Panel
from hemastream.flow.preparation.summary import CaseSummary
from hemastream.flow.quality.control import TubeControl
from hemastream.flow.tube import Tube
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Diagnosis, Population, Quality

if TYPE_CHECKING:
    from hemastream.flow.cohort import LeftOut, SuspectLabel

FORMAT, VERSION = "hemastream-flow-model", 2
"""Version 2 added the tubes' setup and the prior of an adapted model."""
MODEL_FILE, ARRAYS_FILE, CARD_FILE = "model.json", "arrays.npz", "model-card.md"

_Dump = tuple[dict[str, Any], list[NDArray[Any]]]


class Knowledge(Record):
    """All that is stored. It holds no event and no case id."""

    panel: Panel
    controls: tuple[TubeControl, ...]
    committee: Committee
    record: TrainingRecord
    adaptation: Adaptation | None = None


class FlowModel:
    def __init__(
        self,
        knowledge: Knowledge,
        left_out: Sequence["LeftOut"] = (),
        suspects: Sequence["SuspectLabel"] = (),
    ) -> None:
        self.knowledge = knowledge
        self._loaded: _Dump | None = None
        self.panel = _with_gates(knowledge)
        adaptation = knowledge.adaptation
        self.classes = (adaptation.blend if adaptation else knowledge.committee.experts).classes
        """The normal class first."""
        self.simulated = knowledge.record.simulated
        self.left_out = tuple(left_out)
        """The cases that training passed over. They are not saved with the model."""
        self.suspects = tuple(suspects)
        """The labels that training doubts, the least likely first. Nor are these saved."""

    def prepare(self, tubes: Sequence[Tube]) -> PreparedCase:
        return prepare_case(self.panel, tubes, whole=False)

    def check(self, case: PreparedCase | CaseSummary) -> Quality:
        tubes = self._summary(case).tubes
        return Quality(
            tubes=tuple(
                control.check(tubes[control.tube.name])
                for control in self.knowledge.controls
                if control.tube.name in tubes
            ),
            missing_tubes=tuple(name for name in self.panel.tube_names if name not in tubes),
        )

    def diagnose(
        self, case: PreparedCase | CaseSummary, quality: Quality, *, explain: bool = True
    ) -> Diagnosis:
        """A case and its summary get the same decision. Only the case gets exact shares."""
        committee, summary = self.knowledge.committee, self._summary(case)
        judge = self.knowledge.adaptation
        diagnosis = (
            judge.diagnose(committee, self.panel, summary, quality, self.hash, explain)
            if judge
            else committee.diagnose(self.panel, summary, quality, self.hash, explain)
        )
        if isinstance(case, CaseSummary):
            return diagnosis
        recounted = tuple(_recount(case, population) for population in diagnosis.populations)
        return diagnosis.model_copy(update={"populations": recounted})

    @cached_property
    def hash(self) -> str:
        return _hash(*self._dump())

    @property
    def card(self) -> str:
        """The model card, in Markdown."""
        card = write_card(self.hash, self.panel, self.knowledge.committee, self.knowledge.record)
        if adaptation := self.knowledge.adaptation:
            return card.replace("\n## ", f"\n{describe_adaptation(adaptation)}\n\n## ", 1)
        return card

    def save(self, folder: Path) -> None:
        content, arrays = self._dump()
        header = {"format": FORMAT, "version": VERSION, "hash": self.hash}
        folder.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(folder / ARRAYS_FILE, *arrays)
        (folder / CARD_FILE).write_text(self.card, encoding="utf-8")
        (folder / MODEL_FILE).write_bytes(orjson.dumps({**header, "model": content}))

    @classmethod
    def load(cls, folder: Path) -> "FlowModel":
        if not (folder / MODEL_FILE).is_file():
            raise InputError(f"{folder} holds no flow model. `hemastream flow train` makes one.")
        try:
            stored = orjson.loads((folder / MODEL_FILE).read_bytes())
            if not isinstance(stored, dict) or stored.get("format") != FORMAT:
                raise InputError(f"The model in {folder} is not a flow model.")
            if stored["version"] not in range(1, VERSION + 1):
                raise InputError(
                    f"The model in {folder} has format version {stored['version']}, "
                    f"and this release reads only up to version {VERSION}."
                )
            with np.load(folder / ARRAYS_FILE, allow_pickle=False) as archive:
                arrays = [archive[name] for name in archive.files]
            if _hash(stored["model"], arrays) != stored["hash"]:
                raise InputError(f"The model in {folder} was changed after it was saved.")
            model = cls(Knowledge.model_validate(stored["model"], context=arrays))
            # Fields added since it was saved must not change its hash, which reports refer to.
            model._loaded = stored["model"], arrays
            return model
        except InputError:
            raise
        except (ValueError, KeyError, EOFError, FileNotFoundError, BadZipFile, zlib.error) as error:
            raise InputError(f"The model in {folder} is damaged or incomplete.") from error

    def _summary(self, case: PreparedCase | CaseSummary) -> CaseSummary:
        """Every judgement starts here, so none can be made of a patient by a simulated model."""
        summary = case.summary if isinstance(case, PreparedCase) else case
        if self.simulated and not all(t.acquisition.simulated for t in summary.tubes.values()):
            raise InputError("A model trained on simulated cases scores only simulated ones.")
        return summary

    def _dump(self) -> _Dump:
        if self._loaded:
            return self._loaded
        arrays: list[NDArray[Any]] = []
        return self.knowledge.model_dump(mode="json", context=arrays), arrays


def _with_gates(knowledge: Knowledge) -> Panel:
    tubes = []
    for tube, control in zip(knowledge.panel.tubes, knowledge.controls, strict=True):
        gated_on = tuple(tube.markers[column] for column in control.gate.intervals)
        tubes.append(tube.model_copy(update={"gated_on": gated_on}))
    return knowledge.panel.model_copy(update={"tubes": tuple(tubes)})


def _hash(content: dict[str, Any], arrays: list[NDArray[Any]]) -> str:
    digest = sha256(orjson.dumps(content))
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:32]


def _recount(case: PreparedCase, population: Population) -> Population:
    tube = case.tubes[population.tube]
    in_gate = tube.mask(population.gate)
    count = int(np.count_nonzero(in_gate & tube.mask(population.conditions)))
    share = count / max(int(np.count_nonzero(in_gate)), 1)
    return population.model_copy(update={"share": share, "share_of_events": count / len(in_gate)})
