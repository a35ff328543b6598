"""The report of a case, which is also its stored JSON form."""

from typing import Literal

from hemastream_schemas.base import Patient, Record
from hemastream_schemas.cases import JoinedCase
from hemastream_schemas.diagnoses import Diagnosis
from hemastream_schemas.drafts import Criterion, LightChains, ReviewReason
from hemastream_schemas.orders import CloneCount, Order
from hemastream_schemas.overview import Expression, Overview
from hemastream_schemas.reviews import Review, SignOut
from hemastream_schemas.tubes import CaseMessage


class AutomaticReading(Record):
    """The fields of a report that a review may replace, as they were before it."""

    diagnosis: Diagnosis | None
    overview: Overview | None
    headline: str
    summary: str
    summary_details: str | None
    cautions: tuple[str, ...]
    review_reasons: tuple[ReviewReason, ...]
    phenotype: tuple[Expression, ...]
    light_chains: LightChains | None
    matutes: tuple[Criterion, ...]
    clone_count: CloneCount | None
    html: str


class Report(JoinedCase):
    kind: Literal["report"] = "report"
    revision: int
    """A late or repeated tube makes a higher one, and so does a review."""
    diagnosis: Diagnosis | None
    """The model's. None if it gave none, or if the signatory did not confirm it."""
    summary: str
    """The finding in one sentence, as a haematologist would write it."""
    simulated: bool
    """The model was trained on simulated cases."""
    html: str = ""
    """The self-contained page, by its hash in the event store."""
    headline: str = ""
    summary_details: str | None = None
    """What `summary` says besides the headline. Reports of release 0.1.0 do not give it."""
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
    patient_from_order: bool = False
    """The tubes name no patient, so only the case id ties `patient` to them."""
    order_changed: bool = False
    """Its content was last changed by an order or a blood count, and not by a tube."""
    order_conflict: str = ""
    """Why an order with this case's number was not used."""
    clone_count: CloneCount | None = None
    """For a case with an order and a clone of B cells."""
    patient_since: int = 1
    """The revisions before this one, and their reviews, are another patient's."""
    sign_out: SignOut | None = None
    """Who signed this revision, and their diagnosis. Without it the report is preliminary."""
    unsigned_review: Review | None = None
    """The last review, if it was of earlier content or was made in release 0.1.0."""
    automatic: AutomaticReading | None = None
    """What the report said before its review. It is a record, and never the result."""
    replaces: int | None = None
    """The revision before this one, where that is known."""
    based_on: int | None = None
    """If this revision only adds a review, the revision whose content it repeats."""
    superseded_by: int | None = None
    """The latest revision. The console sets it when it gives out an earlier one."""
    pending_review: Review | None = None
    """The console sets it while it has taken a review that no revision holds yet."""
    notice: str = "Decision support for clinicians. This is not a certified medical device."

    @property
    def review(self) -> Review | None:
        return self.sign_out or self.unsigned_review

    @property
    def filed_under(self) -> Patient | None:
        """The order has the id that the laboratory system knows, with its authority."""
        return self.order.patient if self.order else self.patient

    @property
    def basis(self) -> int:
        """Revisions with the same basis differ only in their reviews."""
        return self.revision if self.based_on is None else self.based_on

    def unreviewed(self) -> "Report":
        """This revision as the software alone would have it."""
        reviews = ("sign_out", "unsigned_review", "automatic", "superseded_by", "pending_review")
        return self.model_copy(update=dict(self.automatic or ()) | dict.fromkeys(reviews))


class CaseReviewed(CaseMessage):
    """The console has taken a review, which the report's next revision is to hold."""

    kind: Literal["case_reviewed"] = "case_reviewed"
    review: Review
    report: Report
    """What the signatory read, so that a case from before the composer kept state can be signed."""
