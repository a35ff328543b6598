"""The parts of a report that are read from a case's events."""

from typing import Literal

from hemastream_schemas.base import Record
from hemastream_schemas.overview import Expression, Restriction

ReviewReason = Literal[
    "not_scored",
    "incomplete",
    "challenging",
    "atypical",
    "light_chains",
    "unexplained_finding",
    "tubes_disagree",
    "overview_failed",
    "reviewed_before",
    "order",
    "other_patient_before",
]


class LightChains(Record):
    """Surface light chains of some B cells. Shares are 0-1."""

    tube: str
    events: int
    kappa_share: float
    lambda_share: float
    ratio: float | None
    """Kappa to lambda; None if no cell has lambda."""
    restriction: Restriction


class Criterion(Record):
    name: str
    met: bool


class Draft(Record):
    """With its diagnosis, this makes a report. `Report` says what the fields mean."""

    headline: str
    summary: str
    summary_details: str
    cautions: tuple[str, ...]
    review_reasons: tuple[ReviewReason, ...]
    phenotype: tuple[Expression, ...]
    light_chains: LightChains | None
    matutes: tuple[Criterion, ...]
    evidence: str = ""
    """The page's plots and tables, as HTML."""
