"""The installed models, by hash, and which of them are in use.

One lab model is in use at a time, and any number of flow models, one for each panel.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from pydantic import ValidationError

from hemastream.errors import InputError, UnavailableError
from hemastream.files import write_atomically
from hemastream_schemas.base import Record

if TYPE_CHECKING:
    from hemastream.flow.model import FlowModel
    from hemastream.labs.model import LabModel

Kind = Literal["labs", "flow"]


class Installed(Record):
    kind: Kind
    name: str
    hash: str
    in_use: bool = False


class _Index(Record):
    format_version: Literal[1] = 1
    models: tuple[Installed, ...] = ()


class ModelStore:
    """Running services see a change at their next message."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index_file = folder / "index.json"
        # Beside the folder, so that it is still there when the folder's share is not.
        self._marker = folder.parent / f"{folder.name}.in-use"
        self._index: tuple[tuple[int, int] | None, _Index] = (None, _Index())
        self._lab_models: dict[str, LabModel] = {}
        self._flow_models: dict[str, FlowModel] = {}

    def installed(self) -> tuple[Installed, ...]:
        try:
            status = self._index_file.stat()
        except FileNotFoundError:
            if self._index[0] is None and not self._marker.exists():
                return ()
            raise UnavailableError(
                f"{self._index_file} has gone. Is its share mounted? To go on without the models "
                f"that were in use, delete {self._marker} and restart."
            ) from None
        version = (status.st_ino, status.st_mtime_ns)
        if version != self._index[0]:
            try:
                self._index = (version, _Index.model_validate_json(self._index_file.read_bytes()))
            except ValidationError as error:
                raise UnavailableError(
                    f"{self._index_file} is damaged, or from a newer Hemastream."
                ) from error
            # Release 0.1.0 left no marker. A reader may have no right to write one.
            with suppress(OSError):
                self._mark(self._index[1])
        return self._index[1].models

    def lab_model(self) -> LabModel:
        """The one in use: the bundled model unless another was chosen."""
        from hemastream.labs.model import LabModel

        chosen = next(iter(self._in_use("labs")), "")
        if chosen not in self._lab_models:
            with _unavailable_if_unreadable():
                model = LabModel.load(self._folder / chosen) if chosen else LabModel.bundled()
            self._lab_models = {chosen: model}
        return self._lab_models[chosen]

    def flow_models(self) -> list[FlowModel]:
        """Those in use, the most recently installed first."""
        return [self.flow_model(chosen) for chosen in reversed(self._in_use("flow"))]

    def flow_model(self, model_hash: str) -> FlowModel:
        """Any installed one, so that a case is finished and shown by the model it started with."""
        from hemastream.flow.model import FlowModel

        if model_hash not in self._flow_models:
            if all(model.hash != model_hash for model in self.installed()):
                raise InputError(f"The flow model {model_hash} is not installed here.")
            with _unavailable_if_unreadable():
                self._flow_models[model_hash] = FlowModel.load(self._folder / model_hash)
        return self._flow_models[model_hash]

    def install(self, folder: Path, name: str) -> Installed:
        """Add the model in a folder that `train` wrote."""
        from hemastream.flow import model as flow
        from hemastream.labs import model as labs

        if (folder / flow.MODEL_FILE).is_file():
            return self.add(flow.FlowModel.load(folder), "flow", name)
        if (folder / labs.MODEL_FILE).is_file():
            return self.add(labs.LabModel.load(folder), "labs", name)
        raise InputError(f"{folder} holds no model. `flow train` and `labs train` make one.")

    def add(self, model: LabModel | FlowModel, kind: Kind, name: str) -> Installed:
        """Copy the model in. It is not used until `use` is called."""
        # A lab model's own hash also covers the rules, which change between releases.
        digest = getattr(model, "file_hash", model.hash)
        self.installed()  # Write nothing where a share should be mounted.
        with TemporaryDirectory() as scratch:
            model.save(Path(scratch))
            for file in Path(scratch).iterdir():
                write_atomically(self._folder / digest / file.name, file.read_bytes())
        if known := next((each for each in self.installed() if each.hash == digest), None):
            return known
        entry = Installed(kind=kind, name=name, hash=digest)
        self._write([*self.installed(), entry])
        return entry

    def find(self, name_or_hash: str) -> Installed:
        matches = [
            model
            for model in self.installed()
            if model.name == name_or_hash
            or (len(name_or_hash) >= 6 and model.hash.startswith(name_or_hash))
        ]
        if not matches:
            raise InputError(f"No model is called {name_or_hash}. See `hemastream models list`.")
        if len(matches) > 1:
            raise InputError(f"{len(matches)} models are called {name_or_hash}. Give the hash.")
        return matches[0]

    def use(self, chosen: Installed) -> None:
        """It replaces the lab model, or the flow model for the same panel."""
        replaced = set(self._in_use(chosen.kind))
        if chosen.kind == "flow":
            panel = _markers(self.flow_model(chosen.hash))
            replaced = {each for each in replaced if _markers(self.flow_model(each)) == panel}
        self._switch({chosen.hash}, off=replaced)

    def retire(self, chosen: Installed) -> None:
        self._switch(set(), off={chosen.hash})

    def use_bundled(self) -> None:
        self._switch(set(), off=set(self._in_use("labs")))

    def _in_use(self, kind: Kind) -> list[str]:
        return [model.hash for model in self.installed() if model.kind == kind and model.in_use]

    def _switch(self, on: set[str], off: set[str]) -> None:
        self._write(
            model.model_copy(
                update={"in_use": model.hash in on or (model.in_use and model.hash not in off)}
            )
            for model in self.installed()
        )

    def _write(self, models: Iterable[Installed]) -> None:
        index = _Index(models=tuple(models))
        write_atomically(self._index_file, index.model_dump_json(indent=2).encode())
        self._mark(index)

    def _mark(self, index: _Index) -> None:
        if any(model.in_use for model in index.models):
            self._marker.touch()
        else:
            self._marker.unlink(missing_ok=True)


def _markers(model: FlowModel) -> set[frozenset[str]]:
    return {frozenset(tube.markers) for tube in model.panel.tubes}


@contextmanager
def _unavailable_if_unreadable() -> Iterator[None]:
    """A model that will not load is no fault of the message in hand, which must wait."""
    try:
        yield
    except InputError as error:
        raise UnavailableError(f"An installed model cannot be loaded: {error}") from error
