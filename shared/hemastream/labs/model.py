"""The lab model: subtype model, gate, screen and rules, stored and used as one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from hashlib import sha256
from operator import ior
from pathlib import Path
from typing import Literal, Self, TypeVar

import numpy as np
import orjson
from pydantic import Field, ValidationError
from threadpoolctl import threadpool_limits

from hemastream.arrays import Floats, Mask
from hemastream.errors import InputError
from hemastream.labs.classifiers.gate import Gate
from hemastream.labs.classifiers.screen import Screen, Thresholds, signals
from hemastream.labs.classifiers.subtypes import (
    ADULT_AGE,
    APL,
    SUBTYPES,
    Cutoffs,
    SubtypeModel,
    too_little_known,
)
from hemastream.labs.rules.context import Context
from hemastream.labs.rules.decisions import decide
from hemastream.labs.rules.moving import moved_to_bench
from hemastream.labs.rules.rulebook import STANDARD, Rulebook
from hemastream.labs.rules.site import SiteRule, with_site_rules
from hemastream.labs.scores import Fields, Scores, prepare
from hemastream.labs.values import INDEX, as_matrix
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.base import Record, content_id

MODEL_FILE = "lab-model.json"
CARD_FILE = "model-card.md"
TRAINING_FILE = "training.json"
BUNDLED = Path(__file__).with_name("bundled")
FORMAT_VERSION = 1
QUANTILE_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
DEFAULT_APL_PREVALENCE = 1e-4

_PATIENTS_PER_BATCH = 8192
_THREADS = 2
_Stored = TypeVar("_Stored", bound=Record)


class Parts(Record):
    """Everything that was learnt: the content of a model's JSON file."""

    format_version: Literal[1] = 1
    adult: SubtypeModel
    cutoffs: Cutoffs
    gate: Gate
    screen: Screen
    paediatric: SubtypeModel | None = None
    quantiles: dict[str, dict[str, list[float]]] = Field(default_factory=dict)
    """Of the training cohort at `QUANTILE_LEVELS`: by subtype or "all", then by value."""


class Training(Record):
    """Whom the model learnt from. It has a file of its own, so that no model's hash changes."""

    format_version: Literal[1] = 1
    centres: tuple[str, ...] = ()


@dataclass(frozen=True)
class LabModel:
    """>>> LabModel.bundled().assess({"WBC_G_L": 2.1, "Platelets_G_L": 18}).apl
    'not_excluded'
    """

    parts: Parts
    card: str
    """The model card, in Markdown."""
    file_hash: str
    """Of what was learnt. It names the model in its card and among those installed."""
    thresholds: Thresholds
    apl_prevalence: float = DEFAULT_APL_PREVALENCE
    rulebook: Rulebook = STANDARD
    centres: tuple[str, ...] = ()
    """Those whose patients it learnt from."""

    @cached_property
    def hash(self) -> str:
        """Of all that decides a result: what was learnt, the rules and a site's own settings."""
        site = self.thresholds.alert, self.apl_prevalence
        return content_id(self.file_hash, self.rulebook.hash, *site)

    @classmethod
    def of(cls, parts: Parts, card: str = "", centres: tuple[str, ...] = ()) -> Self:
        file_hash = _digest(parts.model_dump_json().encode())
        return cls(parts, card, file_hash, parts.screen.thresholds, centres=centres)

    @staticmethod
    @cache
    def bundled() -> "LabModel":
        return LabModel.load(BUNDLED)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        path, card = Path(folder, MODEL_FILE), Path(folder, CARD_FILE)
        if not (path.is_file() and card.is_file()):
            raise InputError(f"{folder} is no lab model: it needs {MODEL_FILE} and {CARD_FILE}.")
        content, text = path.read_bytes(), card.read_text("utf-8")
        parts, centres = _parsed(Parts, content, path), _training(Path(folder), text).centres
        return cls(parts, text, _digest(content), parts.screen.thresholds, centres=centres)

    def save(self, folder: Path | str) -> None:
        """Write what was learnt. A site's settings stay in its configuration."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, MODEL_FILE).write_bytes(self.parts.model_dump_json().encode())
        training = Training(centres=self.centres)
        Path(folder, TRAINING_FILE).write_text(training.model_dump_json(), "utf-8")
        Path(folder, CARD_FILE).write_text(self.card, "utf-8")

    def for_site(
        self,
        alert_threshold: float | None = None,
        apl_prevalence: float | None = None,
        rules: Mapping[str, SiteRule] | None = None,
    ) -> Self:
        """The same model with a site's alert threshold, share of APL among admissions, or rules."""
        if alert_threshold is None and apl_prevalence is None and not rules:
            return self
        alert = self.thresholds.alert if alert_threshold is None else alert_threshold
        prevalence = self.apl_prevalence if apl_prevalence is None else apl_prevalence
        if not 0 < alert <= 1:
            raise InputError(f"The alert threshold must be above 0 and at most 1, not {alert}.")
        if not 0 < prevalence <= 0.1:
            raise InputError(f"APL's prevalence must be above 0 and at most 0.1, not {prevalence}.")
        return replace(
            self,
            thresholds=self.thresholds.model_copy(update={"alert": alert}),
            apl_prevalence=prevalence,
            rulebook=Rulebook(with_site_rules(rules)) if rules else self.rulebook,
        )

    @cached_property
    def predictive_value(self) -> float:
        """The share of this model's alerts that are expected to be APL."""
        screen = self.parts.screen
        return round(screen.predictive_value(self.thresholds.alert, self.apl_prevalence), 4)

    def assess(self, values: Mapping[str, float | None], notes: Sequence[str] = ()) -> Assessment:
        """One patient. Keys are `age` and the analytes' names; `notes` are passed on."""
        fields = self._assess_one(values)
        fields["notes"][:0] = notes
        return Assessment(**fields)

    def in_context(self, assessment: Assessment, context: Context) -> Assessment:
        """One of this model's assessments, given what the patient's earlier counts show."""
        return moved_to_bench(assessment, context, self.rulebook)

    def assess_many(self, patients: Floats, *, explain: bool = True) -> Iterator[Fields]:
        """The fields of each row's `Assessment`, as plain objects that are ready for JSON.

        Values, reasons and SHAP values take most of the time, and come only with `explain`.
        """
        for scores in self._in_batches(patients):
            verdicts = scores.verdicts(self.hash, self.predictive_value)
            if explain:
                verdicts = map(ior, verdicts, self._explanations(scores))
            yield from verdicts

    def score(self, patients: Floats) -> Scores:
        """Many patients, as arrays. Rows are under `values.COLUMNS`, and are cleaned here."""
        parts = self.parts
        values, notes = prepare(patients)
        probabilities = parts.adult.probabilities(values)
        too_little = too_little_known(values)
        outlier = parts.gate.outliers(values, probabilities) & ~too_little
        probabilities[too_little] = np.nan
        screened = signals(parts.screen.forest, values, probabilities[:, APL])
        decisions = decide(self.rulebook, values, probabilities, outlier, screened, self.thresholds)
        return Scores(
            values=values,
            notes=notes,
            probabilities=probabilities,
            paediatric=self._paediatric_opinion(values, too_little),
            outlier=outlier,
            signals=screened,
            decisions=decisions,
            thresholds=self.thresholds,
            rulebook=self.rulebook,
        )

    def _assess_one(self, values: Mapping[str, float | None]) -> Fields:
        (fields,) = self.assess_many(as_matrix([values]))
        return fields

    def _explanations(self, scores: Scores) -> Iterator[Fields]:
        return scores.explanations(self.parts.adult.contributions(scores.values))

    def _in_batches(self, patients: Floats) -> list[Scores]:
        if len(patients) <= _PATIENTS_PER_BATCH:
            return [self.score(patients)]
        starts = range(_PATIENTS_PER_BATCH, len(patients), _PATIENTS_PER_BATCH)
        # numpy lets other threads run. Its own would mostly wait, since each product is small.
        with threadpool_limits(1), ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(self.score, np.split(patients, starts)))

    def _paediatric_opinion(self, values: Floats, too_little: Mask) -> Floats:
        opinion = np.full((len(values), len(SUBTYPES)), np.nan)
        if model := self.parts.paediatric:
            (children,) = ((values[:, INDEX["age"]] < ADULT_AGE) & ~too_little).nonzero()
            if len(children):
                opinion[children] = model.probabilities(values[children])
        return opinion


def _training(folder: Path, card: str) -> Training:
    if (path := folder / TRAINING_FILE).is_file():
        return _parsed(Training, path.read_bytes(), path)
    # Release 0.1.0 stored the centres only in the card. Saving the model writes them as data.
    line = re.search(r"^- Centres: (.+)\.$", card, re.MULTILINE)
    return Training(centres=tuple(line[1].split(", ")) if line else ())


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]


def _parsed(kind: type[_Stored], content: bytes, path: Path) -> _Stored:
    try:
        document = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}; we read {FORMAT_VERSION}.")
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is damaged at {place}: {first['msg']}.") from None
