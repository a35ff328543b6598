"""Publishes a score for each admission whose assessment, panels or patient details have changed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import inf

from hemastream.labs.admissions.assessing import MOST_NOTES, Assessor
from hemastream.labs.admissions.history import RECENT_SPECIMENS, AssessedStay, History, Published
from hemastream.labs.admissions.panels import collected_at, panels_of
from hemastream.labs.admissions.reports import fingerprint
from hemastream.labs.admissions.whereabouts import details_at
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.scores import URGENCY, AdmissionScored, LatestView

MOST_REPLACED = 32


@dataclass
class Publisher:
    patient: Patient
    history: History
    admissions: dict[str, AssessedStay]
    """An entry is replaced by the one that its score rests on."""
    assessor: Assessor
    received_at: datetime
    gap: float
    published: dict[str, Published] = field(default_factory=dict)
    scores: list[AdmissionScored] = field(default_factory=list)

    def publish(self, fresh: Collection[str]) -> None:
        """`fresh` holds the ids of the reports that have just come."""
        stays = [assessed.stay for assessed in self.admissions.values()]
        newest = max((stay.span[1] for stay in stays), default=inf)
        is_whole = sum(len(stay.specimens) for stay in stays) < RECENT_SPECIMENS
        for name, replaces in _replaced_admissions(self.history.published, self.admissions).items():
            assessed = self.admissions[name] = _newest_if_no_action(self.admissions[name])
            before, end = self.history.published.get(name), assessed.stay.span[1]
            # Whoever must act on an alert needs to find the patient, even under the next visit.
            until = inf if end == newest else end + self.gap * bool(assessed.urgency)
            details = details_at(self.history.sightings, until)
            # Forgetting old specimens is no news, and neither is an upgrade.
            may_differ = bool(is_whole and before and before.panels) or any(
                report.id in fresh for each in assessed.stay.specimens for report in each.reports
            )
            self.published[name] = self._publish(name, replaces, details, may_differ)

    def void(self, survivor: Patient) -> None:
        for name, before in self.history.published.items():
            if assessed := self.admissions.get(name):
                assessed = _newest_if_no_action(assessed)
                assessment = before.assessment or self._assessment(assessed)
                self._score(name, assessed, before, assessment, merged_into=survivor)

    def _publish(
        self, name: str, replaces: tuple[str, ...], details: PatientDetails | None, may_differ: bool
    ) -> Published:
        assessor, assessed = self.assessor, self.admissions[name]
        before, now = self.history.published.get(name), assessor.summary(assessed, replaces)
        whereabouts = fingerprint(vars(details)) if details else ""
        assessment, panels = None, None
        if before and _still_holds(before, now, assessed, assessor):
            panels = panels_of(assessed) if may_differ else None
            new_panels = panels is not None and panels.fingerprint != before.panels
            if whereabouts == before.details and not new_panels:
                return before
            now, assessment = before, before.assessment
            changed = (
                not assessment and assessor.urgency_today(assessed.deciding) != assessed.urgency
            )
            # Another model's opinion is published only if a cancelled value would otherwise stay.
            if changed and (assessed.urgency or not (new_panels and before.panels)):
                return before
        elif assessor.is_less_urgent_today(assessed):
            assessed = self.admissions[name] = _newest_if_no_action(assessor.reassess(assessed))
            now = assessor.summary(assessed, replaces)
        assessment = assessment or self._assessment(assessed)
        panels, latest = panels or panels_of(assessed), self._latest(assessed, before)
        now = now._replace(
            panels=panels.fingerprint,
            details=whereabouts,
            assessment=None if assessment.action == "none" else assessment,
            latest=(assessed.views[-1].key, latest) if latest else None,
        )
        shown = {"details": details, "panels": panels.fields, "latest": latest}
        self._score(name, assessed, now, assessment, **shown)
        return now

    def _assessment(self, assessed: AssessedStay) -> Assessment:
        assessment = self.assessor.assessment(assessed.deciding)
        if notes := assessed.notes:
            return assessment.model_copy(update={"notes": (*notes, *assessment.notes)})
        return assessment

    def _latest(self, assessed: AssessedStay, before: Published | None) -> LatestView | None:
        view = assessed.views[-1]
        if view is assessed.deciding:
            return None
        if before and before.latest and before.latest[0] == view.key:
            return before.latest[1]
        fields = vars(self.assessor.assessment(view))
        return LatestView.model_validate(fields | {"collected_at": collected_at(view.specimen)})

    def _earlier_result_at(self, assessed: AssessedStay) -> datetime | None:
        """So that transfers, which come by another feed, cannot pass for results."""
        last = max(each.last_received for each in assessed.stay.specimens)
        return datetime.fromtimestamp(last, UTC) if last < self.received_at.timestamp() else None

    def _score(
        self,
        name: str,
        assessed: AssessedStay,
        summary: Published,
        assessment: Assessment,
        **shown: object,
    ) -> None:
        revision = self.history.revision + len(self.scores) + 1
        marks = summary.fingerprint, summary.panels, summary.details
        fields = {
            "id": content_id("score", name, revision, self.assessor.model.hash, *marks),
            "admission_id": name,
            "patient": self.patient,
            "visit": assessed.stay.visit or None,
            "revision": revision,
            "assessment": assessment,
            "collected_at": collected_at(assessed.deciding.specimen),
            # What only a newer model finds in old values is listed, and pages nobody.
            "historical": self.assessor.is_historical(assessed)
            or URGENCY[assessment.action] > assessed.urgency,
            "received_at": self.received_at,
            "result_received_at": self._earlier_result_at(assessed),
            "replaces": summary.replaces,
            "never_alerted": self.history.never_alerted and assessment.action == "none",
        }
        self.scores.append(AdmissionScored.model_validate(fields | shown))


def _newest_if_no_action(assessed: AssessedStay) -> AssessedStay:
    """An older view must not reassure anyone about newer values."""
    newest = assessed.views[-1]
    if assessed.urgency or assessed.deciding is newest:
        return assessed
    return assessed._replace(deciding=newest, notes=newest.notes(assessed.stay)[:MOST_NOTES])


def _still_holds(
    before: Published, now: Published, assessed: AssessedStay, assessor: Assessor
) -> bool:
    """A new note is not worth a score whose action only a change of model has altered."""
    if before.fingerprint == now.fingerprint:
        return True
    if not before.fingerprint:  # It was voided by a merge that has been reversed.
        return False
    same_values = (before.view, before.replaces) == (now.view, now.replaces)
    return same_values and assessor.urgency_today(assessed.deciding) != assessed.urgency


def _replaced_admissions(
    before: Mapping[str, Published], admissions: Mapping[str, AssessedStay]
) -> dict[str, tuple[str, ...]]:
    """For each admission, the former ones that a late result has made part of it."""
    replaced = {name: list(before[name].replaces) if name in before else [] for name in admissions}
    for name, former in before.items():
        if name not in admissions:
            _, successor = min(
                (abs(specimen.time - former.time), candidate)
                for candidate, assessed in admissions.items()
                for specimen in assessed.stay.specimens
            )
            replaced[successor] += [*former.replaces, name]
    return {
        name: tuple(each for each in dict.fromkeys(former_ids) if each not in admissions)[
            -MOST_REPLACED:
        ]
        for name, former_ids in replaced.items()
    }
