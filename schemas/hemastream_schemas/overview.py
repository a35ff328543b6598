"""What a cytometrist sees in a case at first sight. It needs no trained model."""

from typing import Literal

from pydantic import Field

from hemastream_schemas.base import Record

Intensity = Literal["negative", "partial", "dim", "positive", "bright"]
Restriction = Literal["kappa", "lambda", "absent", "polytypic"]
FindingKind = Literal["light_chain_restriction", "aberrant_b", "aberrant_t", "excess_blasts"]
Lineage = Literal["granulocytes", "monocytes", "lymphocytes", "T", "B", "NK", "blasts"]


class Expression(Record):
    """How the abnormal population stains for one marker."""

    marker: str
    tube: str
    intensity: Intensity
    positive: float
    """The share of its cells above the tube's own negative cells."""


class TubeOverview(Record):
    tube: str
    events: int
    debris: float | None
    """A share of all events, like the next two. None if the tube cannot show it."""
    doublets: float | None
    dead: float | None
    leucocytes: int
    lineages: dict[Lineage, float]
    """Shares of the leucocytes, for the lineages that this tube's markers can show."""
    as_stored: bool = False
    """The values were taken as already compensated and on a display scale."""


class AbnormalPopulation(Record):
    kind: FindingKind
    share: float
    """Of the leucocytes."""
    tube: str
    """The one that shows it best."""
    restriction: Restriction | None = None
    phenotype: tuple[Expression, ...] = ()
    aberrant: tuple[str, ...] = ()
    """The markers that set it apart from normal cells."""
    next_test: str = ""
    """For T cells and blasts. That for B cells depends on the differential diagnosis."""


class Candidate(Record):
    """One entry of the differential diagnosis."""

    label: str
    supported_by: tuple[str, ...] = ()
    spoken_against_by: tuple[str, ...] = ()
    next_test: str = ""


class Disagreement(Record):
    """Tubes of one sample should hold the same cells."""

    lineage: Lineage
    shares: dict[str, float]
    """By tube."""
    marker: str | None = None
    """If given, the shares are of the lineage's cells that carry it."""
    at_most_in: tuple[str, ...] = ()
    """Tubes with no marker for the lineage. Their share is what their other lineages leave."""


class Overview(Record):
    format_version: Literal[1] = 1
    tubes: tuple[TubeOverview, ...]
    lineages: dict[Lineage, float]
    cd4_to_cd8: float | None = None
    kappa_to_lambda: float | None = None
    findings: tuple[AbnormalPopulation, ...] = ()
    """The largest first."""
    differential: tuple[Candidate, ...] = ()
    """For the first finding of B cells, the likeliest first. It is never confident."""
    disagreements: tuple[Disagreement, ...] = ()
    detection_limits: dict[FindingKind, float] = Field(default_factory=dict)
    """The smallest share of leucocytes that would be found. An absent kind was not sought."""
    unstained_t_antigens: tuple[str, ...] = ()
    """Of CD3, CD5 and CD7, which T-cell clones commonly lose, those that no tube shows."""
    granular_blasts_unseen: bool = False
    """Blasts were sought, but without CD117, so those of APL would pass for granulocytes."""
    haematogones: float | None = None
    """The share of B precursors that were taken for normal, if it is above the limit for blasts."""

    @property
    def likeliest(self) -> str | None:
        return self.differential[0].label if self.differential else None
