"""What tile mining and the committee say about a case."""

from typing import Literal

from hemastream_schemas.base import Record

Trust = Literal["confident", "probable", "challenging"]


class QualityFinding(Record):
    check: str
    markers: tuple[str, ...] = ()
    """The channels at fault."""
    reason: str
    """A sentence for the reader of the report."""


class PanelChange(Record):
    """A way in which a tube was set up unlike those that the model learned from."""

    kind: Literal["lacking", "added", "dye", "detector", "instrument"]
    marker: str = ""
    before: str = ""
    now: str = ""


class TubeQuality(Record):
    tube: str
    events: int
    strangeness: float
    limit: float
    findings: tuple[QualityFinding, ...] = ()
    """Any finding makes the case atypical."""
    notes: tuple[str, ...] = ()
    """What the reader should know, though it is usual for this laboratory."""
    changes: tuple[PanelChange, ...] = ()
    """With any, the diagnosis is at most `probable`, and its doubts say why."""


class Quality(Record):
    tubes: tuple[TubeQuality, ...]
    missing_tubes: tuple[str, ...] = ()

    @property
    def atypical(self) -> bool:
        return any(tube.findings for tube in self.tubes)

    @property
    def sound_tubes(self) -> list[str]:
        return [tube.tube for tube in self.tubes if not tube.findings]


class Condition(Record):
    """`low <= level <= high` on the panel's 0-255 display scale."""

    marker: str
    low: int
    high: int


class Population(Record):
    """A learned population, and how much of it this case has. Shares are 0-1."""

    tube: str
    conditions: tuple[Condition, ...]
    gate: tuple[Condition, ...] = ()
    """The parent gate; `share` and the controls' range are relative to it."""
    share: float
    share_of_events: float
    controls_low: float
    controls_high: float
    controls_low_of_events: float = 0
    controls_high_of_events: float = 0
    """The controls' range of `share_of_events`."""
    speaks_for: str
    weight: float
    """Its part, 0-1, of all that spoke for this decision."""


class Vote(Record):
    expert: str
    level: Literal["L1", "L2", "L3"]
    tube: str
    opinion: str
    probability: float
    weight: float


class Diagnosis(Record):
    label: str
    normal: bool
    trust: Trust
    probabilities: dict[str, float]
    self_competence: float
    """The paper's measure: the weighted share of L1 experts that vote abnormal."""
    vote_trust: Trust
    """The paper's three bins of `self_competence`."""
    doubts: tuple[str, ...] = ()
    """Why the trust is not higher."""
    quality_doubts: tuple[str, ...] = ()
    """Those of `doubts` that only say that a tube is atypical. A report gives the cause instead."""
    votes: tuple[Vote, ...]
    populations: tuple[Population, ...]
    """Those that the decision used, weightiest first.

    One that is like no trained class has no weight, speaks for `unknown` and stands near the top.
    """
    model: str
