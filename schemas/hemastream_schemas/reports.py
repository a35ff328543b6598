"""The report of a case, which is also its stored JSON form."""

from typing import Literal

from hemastream_schemas.base import Record
from hemastream_schemas.cases import JoinedCase
from hemastream_schemas.diagnoses import Diagnosis
from hemastream_schemas.orders import CloneCount, Order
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
    "order",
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


class Report(JoinedCase):
    kind: Literal["report"] = "report"
    diagnosis: Diagnosis | None
    summary: str
    """The finding in one sentence, as a haematologist would write it."""
    simulated: bool
    """The model was trained on simulated cases."""
    html: str = ""
    """The self-contained page, by its hash in the event store."""
    headline: str = ""
    cautions: tuple[str, ...] = ()
    """Every reason for a person to look before the result is used."""
    review_reasons: tuple[ReviewReason, ...] = ()
    """The review rules that the case meets. Reports of release 0.1.0 do not list them."""
    phenotype: tuple[Expression, ...] = ()
    light_chains: LightChains | None = None
    """Of all B cells, where a tube has CD19, kappa and lambda."""
    matutes: tuple[Criterion, ...] = ()
    """The five criteria of the CLL score, or none if the panel lacks a marker for one."""
    order: Order | None = None
    """From the laboratory system. It is never another patient's than the tubes'."""
    order_conflict: str = ""
    """Why an order with this case's number was not used."""
    clone_count: CloneCount | None = None
    """For a case with an order and a clone of B cells."""
    notice: str = "Decision support for clinicians. This is not a certified medical device."
