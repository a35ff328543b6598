"""Makes each revision of a case's report: for new tubes, a changed order, and each review."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from hemastream.flow.model import FlowModel
from hemastream.flow.report import ComposedReport, write_report
from hemastream.flow.report.composition import complete_draft, draft_report
from hemastream.flow.report.exports.files import read_report
from hemastream.flow.report.order_wording import as_shown
from hemastream.flow.report.ordering import with_order
from hemastream.flow.report.page.frame import reissued_page
from hemastream.flow.report.page.gate_section import gate_section
from hemastream.flow.report.refiling import cancellation, is_filed_with, with_patient_since
from hemastream.flow.report.sign_out import with_review
from hemastream.flow.scoring.overviewing import screen
from hemastream.runtime.stages.stage import Outcome
from hemastream_schemas.base import content_id
from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.drafts import Draft
from hemastream_schemas.orders import OrderedCase
from hemastream_schemas.reports import CaseReviewed, Report
from hemastream_schemas.reviews import Review, SignOut, SignOutStatus
from hemastream_services.common.resources import Resources
from hemastream_services.report_composer.settings import ReportSettings
from hemastream_services.report_composer.state import ReportState


@dataclass(frozen=True)
class Composer:
    settings: ReportSettings
    resources: Resources

    def handle(
        self, message: CaseDiagnosed | OrderedCase | CaseReviewed, state: ReportState | None
    ) -> Outcome[ReportState]:
        if isinstance(message, CaseReviewed):
            return self._reviewed(message, state)
        if isinstance(message, OrderedCase):
            return self._ordered(message, state or ReportState())
        return self._diagnosed(message, state or ReportState())

    def _diagnosed(self, case: CaseDiagnosed, state: ReportState) -> Outcome[ReportState]:
        if state.report is None:
            composed = self._compose(case)
            report = with_order(composed.report, state.ordered)
            return self._issue(ReportState.around(report, state), report, composed.page)
        # The time counts too, since tile-qc numbers from 1 again once it has forgotten a case.
        if case.revision <= state.joined_revision and case.received_at <= state.report.received_at:
            return Outcome()
        revision = max(case.revision, state.report.revision + 1)
        composed = self._compose(case.model_copy(update={"revision": revision}))
        state = state.model_copy(update={"joined_revision": case.revision})
        report = with_order(composed.report, state.ordered)
        return self._with_new_content(state, report, composed.page, case.received_at)

    def _ordered(self, ordered: OrderedCase, state: ReportState) -> Outcome[ReportState]:
        if state.ordered and ordered.revision <= state.ordered.revision:
            return Outcome()
        state = state.model_copy(update={"ordered": ordered})
        if state.report is None:
            return Outcome(state)
        latest = state.report.unreviewed()
        report = with_order(latest, ordered)
        if as_shown(report) == as_shown(latest):
            return Outcome(state)
        if state.report.review and not state.is_other_patients(report):
            report = with_order(latest, ordered, after_review=True)
        numbered = {
            "id": content_id("report", latest.id, ordered.id),
            "based_on": None,
            "order_changed": True,
        }
        report = report.model_copy(update=numbered)
        return self._with_new_content(state, report, self._page_of(latest), ordered.received_at)

    def _with_new_content(
        self, state: ReportState, report: Report, page: str, at: datetime
    ) -> Outcome[ReportState]:
        """No signature carries over, but the same patient's last review stays in sight."""
        latest = state.report
        assert latest
        if state.is_other_patients(report):
            state, cancelled = self._cancel_signed(state, at)
            report = _next_after(state, report)
            state = state.model_copy(update={"reviewed_at": None})
            return self._issue(state, with_patient_since(report, report.revision), page, cancelled)
        report = with_patient_since(_next_after(state, report), latest.patient_since)
        if review := latest.review:
            report = report.model_copy(update={"html": self._store(page)})
            report = with_review(report, _unsigned(review))
        return self._issue(state, report, page)

    def _reviewed(self, message: CaseReviewed, state: ReportState | None) -> Outcome[ReportState]:
        review, seen = message.review, message.report
        if state is None or state.report is None or state.report.revision < seen.revision:
            state = ReportState.around(self._latest_known(seen), state)
        assert state.report
        latest = state.report.unreviewed()
        # The console learns from the newer report that a review of another patient came too late.
        if seen.patient_since != latest.patient_since:
            return Outcome()
        if state.reviewed_at and review.at <= state.reviewed_at:
            return Outcome()
        cancelled: list[Report] = []
        # If newer content came first, the signatory has not seen it, so it stays unsigned.
        if seen.basis == latest.basis:
            if state.signed and not is_filed_with(latest, state.signed):
                state, cancelled = self._cancel_signed(state, review.at)
            review = _signed(review, state)
        repeated = {"id": content_id("report", message.id), "based_on": latest.basis}
        report = with_review(_next_after(state, latest.model_copy(update=repeated)), review)
        state = state.model_copy(update={"reviewed_at": review.at})
        return self._issue(state, report, self._page_of(latest), cancelled)

    def _cancel_signed(self, state: ReportState, at: datetime) -> tuple[ReportState, list[Report]]:
        """No later revision will amend the signed one, so it would stay final at the receivers."""
        assert state.report
        if not (state.signed and state.signed.review and state.signed.review.diagnosis):
            return state.model_copy(update={"signed": None}), []
        report = cancellation(state.signed, state.report.revision, at)
        report = report.model_copy(update={"html": self._store(reissued_page("", report))})
        return state.after(report), [report]

    def _latest_known(self, seen: Report) -> Report:
        """With no state, only the folder can show that the console had not read the last report."""
        written = read_report(self.settings.folder_in(self.resources.data_dir), seen.case_id)
        return written if written and written.basis > seen.basis else seen

    def _compose(self, case: CaseDiagnosed) -> ComposedReport:
        model = self.resources.models.flow_model(case.model) if case.model else None
        return complete_draft(case, model, case.draft or self._draft(case, model))

    def _draft(self, case: CaseDiagnosed, model: FlowModel | None) -> Draft:
        """For a diagnosis of release 0.1.0, or one whose draft would not fit into its message."""
        drawn = case.all_tubes if case.diagnosis or case.overview else ()
        tubes = [self.resources.load_tube(tube) for tube in drawn]
        prepared = model.prepare(tubes) if model and case.diagnosis else None
        screened, _ = screen(case, model, tubes if case.overview else [])
        return draft_report(case, model, prepared, screened)

    def _issue(
        self, state: ReportState, report: Report, plots_from: str, before: Sequence[Report] = ()
    ) -> Outcome[ReportState]:
        """The page and the files are durable before the report is announced."""
        page = reissued_page(plots_from, report, gate_section(report, self.resources.load_tube))
        report = report.model_copy(update={"html": self._store(page)})
        write_report(self.settings.folder_in(self.resources.data_dir), report, page)
        return Outcome(state.after(report), [*before, report])

    def _page_of(self, report: Report) -> str:
        return self.resources.event_store.get(report.html).decode() if report.html else ""

    def _store(self, page: str) -> str:
        return self.resources.event_store.put(page.encode())


def _next_after(state: ReportState, report: Report) -> Report:
    assert state.report
    last = state.report.revision
    return report.model_copy(update={"revision": max(report.revision, last + 1), "replaces": last})


def _signed(review: Review, state: ReportState) -> SignOut:
    status: SignOutStatus = "corrected" if state.signed else "final"
    return SignOut(
        **dict(review),
        status="cancelled" if review.diagnosis is None else status,
        number=state.signatures + 1,
        replaces=state.signed.revision if state.signed else None,
    )


def _unsigned(review: Review) -> Review:
    return Review(**{name: getattr(review, name) for name in Review.model_fields})
