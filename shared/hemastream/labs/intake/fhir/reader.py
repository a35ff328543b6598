"""Results in FHIR R4 Observations, and the findings in their reports."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from hemastream.faults import Fault, FaultReason
from hemastream.labs.intake.accounting.ledger import Account, NotPatientBlood
from hemastream.labs.intake.fhir.bundle import (
    Bundle,
    Json,
    bundles_in,
    child,
    children,
    codes_of,
    names_of,
    string,
)
from hemastream.labs.intake.fhir.details import details_of
from hemastream.labs.intake.fhir.events import EventReader
from hemastream.labs.intake.fhir.identity import not_a_patient, patient_of, specimen_of, visit_of
from hemastream.labs.intake.fhir.lineage import (
    context_of,
    effective_times,
    have_one_source,
    inherited,
    last_updated,
)
from hemastream.labs.intake.fhir.notifications import Absent, Fetch, absent_results, completed_by
from hemastream.labs.intake.fhir.requests import RequestReader, needed_by_flow_orders
from hemastream.labs.intake.fhir.values import conclusions_of, notes_of, raw_value, remarks_on
from hemastream.labs.intake.fhir.versions import Version, Versions
from hemastream.labs.intake.results.arrival import Arrival, Outcome, Outcomes
from hemastream.labs.intake.results.builder import LabResultBuilder
from hemastream.labs.intake.results.lab_value import Context
from hemastream.labs.intake.results.patients import combined, fate_by_events
from hemastream.labs.intake.results.raw import RawValue, identify_test
from hemastream.labs.intake.results.times import read_birth_date
from hemastream.labs.intake.vocabulary import findings
from hemastream.labs.intake.vocabulary.materials import material_of
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.status import read_status
from hemastream_schemas.base import Patient
from hemastream_schemas.results import LabResult

_BLOOD_COUNTS = {"58410-2", "57021-8", "57782-5", "69742-5"}
"""LOINC's panels. Such a report on a rejected specimen may have no Observation at all."""


def read_fhir(
    document: object, site: Site, arrival: Arrival, sender: str = "", fetch: Fetch | None = None
) -> Outcomes:
    """Events, orders, then a result for each patient and visit, in any number of resources."""
    bundles = bundles_in(document)
    if fetch:
        bundles = [completed_by(fetch, each, needed_by_flow_orders(each, site)) for each in bundles]
    absent = [absent_results(bundle) for bundle in bundles]
    observations = (each for bundle in bundles for each in bundle.of_type("Observation"))
    values = sum(map(len, map(_parts, observations))) + sum(map(len, absent))
    with arrival.ledger.account(sender, values) as account:
        reader = _Reader(site, arrival, account)
        for bundle, lacking in zip(bundles, absent, strict=True):
            reader.read(bundle, lacking)
        patients = reader.patients()
        readers = (EventReader(bundle, site, arrival, patients) for bundle in bundles)
        events: list[Outcome] = [event for each in readers for event in each.read()]
        for bundle in bundles:
            events += RequestReader(bundle, site, arrival, sender).read()
        yield from events
        yield from reader.finish()
        account.record_part("message", fate_by_events(events, account))


class _About(NamedTuple):
    """Whose blood a resource describes. It has no builder if it is not known to be a patient's."""

    builder: LabResultBuilder | None
    excluded: NotPatientBlood | None
    in_blood: bool
    specimen: Json


class _Unplaced(NamedTuple):
    """Values that reach no builder. They are of use only if they withdraw something."""

    values: list[RawValue]
    fault: Fault | None
    is_absent: bool = False


class _Reader:
    def __init__(self, site: Site, arrival: Arrival, account: Account) -> None:
        self._site, self._arrival, self._account = site, arrival, account
        self._recall_patient = cache(arrival.memory.patient)
        self._recall_visit = cache(arrival.memory.visit)
        self._versions = Versions(arrival)
        self._builders: dict[tuple[Patient, str | None], LabResultBuilder] = {}
        self._read: list[tuple[Version, _Unplaced | None]] = []

    def read(self, bundle: Bundle, absent: list[Absent]) -> None:
        members: dict[int, list[list[Json]]] = defaultdict(list)
        for observation in bundle.of_type("Observation"):
            lineage = bundle.lineage(observation)
            members[id(lineage[-1])].append(lineage)
            self._read_observation(bundle, lineage)
        for report in bundle.of_type("DiagnosticReport"):
            self._read_report(bundle, report, members[id(report)])
        for each in absent:
            self._read_absent(bundle, each)

    def patients(self) -> frozenset[Patient]:
        return frozenset(patient for patient, _ in self._builders)

    def finish(self) -> Outcomes:
        for number, builder in enumerate(self._builders.values(), start=1):
            for outcome in builder.finish(self._arrival, f"Patient {number}"):
                if isinstance(outcome, LabResult):
                    self._versions.note(outcome)
                yield outcome
        for version, unplaced in self._read:
            withdrawals = self._versions.apply(version) if version.name else []
            yield from withdrawals
            if unplaced:
                yield from self._settle(unplaced, has_withdrawn=bool(withdrawals))
        self._versions.keep()

    def _read_observation(self, bundle: Bundle, lineage: list[Json]) -> None:
        observation, about = lineage[0], self._about(bundle, lineage)
        comments = [note for each in lineage for note in notes_of(each)]
        comments += remarks_on(about.specimen)
        values = [
            raw_value(each, comments, in_blood=about.in_blood) for each in _parts(observation)
        ]
        version, unplaced = self._version(bundle, observation, lineage, about), None
        for raw in values:
            if about.excluded:
                raw.record(self._account, about.excluded)
            elif about.builder:
                about.builder.take(raw, version.context)
        if not (about.builder or about.excluded):
            unplaced = _Unplaced(values, _names_nobody(observation, version))
        self._read.append((version, unplaced))

    def _read_report(self, bundle: Bundle, report: Json, members: list[list[Json]]) -> None:
        """Its conclusion is about its results' specimen, if they have one in common."""
        lineage = members[0] if members and have_one_source(members) else [report]
        about = self._about(bundle, lineage)
        version, unplaced = self._version(bundle, report, lineage, about), None
        words = conclusions_of(report)
        if about.builder:
            about.builder.comment(words, version.context)
            is_count = not _BLOOD_COUNTS.isdisjoint(version.codes)
            remarks = "\n".join((words, *remarks_on(about.specimen)))
            if is_count and not members and findings.is_rejection(remarks):
                about.builder.find("Specimen_rejected", version.context)
        elif not about.excluded and findings.auer_rods(words):
            unplaced = _Unplaced([], _names_nobody(report, version))
        self._read.append((version, unplaced))

    def _read_absent(self, bundle: Bundle, absent: Absent) -> None:
        about = self._about(bundle, [absent.report])
        if about.excluded:
            self._account.record(about.excluded)
            return
        server = self._versions.server_of(absent.name, absent.server)
        context = self._context(absent.report, [absent.report], about)
        is_withdrawn = absent.is_deleted or context.status == "cancelled"
        context = context._replace(
            status="cancelled" if is_withdrawn else "final",
            collected_at=None,
            source_id=_source_id(server, absent.name),
        )
        version = Version(
            absent.name, server, about.builder.patient if about.builder else None, None, (), context
        )
        # What was withdrawn may well have been a test that we do not need.
        place = absent.name[:80] or "a result"
        fault = None if is_withdrawn else Fault(place, FaultReason.NOT_DELIVERED)
        self._read.append((version, _Unplaced([RawValue()], fault, is_absent=True)))

    def _settle(self, unplaced: _Unplaced, *, has_withdrawn: bool) -> Iterator[Fault]:
        is_missed = not unplaced.values
        for raw in unplaced.values:
            named = identify_test(raw, self._site)[0]
            test = named.test if named else ""
            if has_withdrawn:
                raw.record(self._account, "used", test)
            elif unplaced.fault and (unplaced.is_absent or named or _may_be_a_finding(raw)):
                raw.record(self._account, "unread" if unplaced.is_absent else "no_patient", test)
                is_missed = True
            else:
                raw.record(self._account, "not_needed")
        if is_missed and unplaced.fault:
            yield unplaced.fault

    def _about(self, bundle: Bundle, lineage: list[Json]) -> _About:
        reference = inherited(lineage, "specimen")
        specimen = bundle.resolve(reference)
        kind = child(specimen, "type")
        material = material_of(codes_of(kind), [*names_of(kind), string(reference, "display")])
        subject = inherited([*lineage, specimen], "subject")
        person = bundle.resolve(subject)
        if (
            excluded := "other_fluid"
            if material == "other_fluid"
            else not_a_patient(subject, person)
        ):
            return _About(None, excluded, False, specimen)
        builder = None
        patient = patient_of(subject, person, self._site, self._recall_patient)
        if patient := patient or self._specimen_as_patient(lineage, specimen):
            encounter = inherited(lineage, "encounter")
            recall = partial(self._recall_visit, patient)
            visit = visit_of(encounter, bundle.resolve(encounter), self._site, recall)
            if (patient, visit) not in self._builders:
                self._builders[patient, visit] = LabResultBuilder(
                    self._site, patient, visit, account=self._account
                )
            builder = self._builders[patient, visit]
            builder.born = builder.born or read_birth_date(string(person, "birthDate"), self._site)
            orders = (order for each in lineage for order in children(each, "basedOn"))
            request = next(filter(None, map(bundle.resolve, orders)), {})
            if builder.details is None or (request and not builder.details.requester):
                stay = bundle.resolve(encounter)
                found = details_of(bundle, person, stay, request, self._site, self._arrival)
                builder.details = combined(builder.details, found)
        return _About(builder, None, material == "blood", specimen)

    def _specimen_as_patient(self, lineage: list[Json], specimen: Json) -> Patient | None:
        """For analysers that know no patient. They reuse their numbers, so the day is part."""
        number = specimen_of(inherited(lineage, "specimen"), specimen)
        # A cancellation that names nobody finds its patient by its id.
        if not number or any(
            read_status(string(each, "status")) == "cancelled" for each in lineage
        ):
            return None
        times = (text for each in lineage for text in effective_times(each))
        day = next(filter(None, times), "")[:10].replace("-", "")
        return Patient(id=number, authority=f"{self._site.authority} specimen {day}".strip())

    def _version(
        self, bundle: Bundle, resource: Json, lineage: list[Json], about: _About
    ) -> Version:
        server, name = bundle.address(resource)
        server = self._versions.server_of(name, server) if name else ""
        context = self._context(resource, lineage, about)._replace(
            source_id=_source_id(server, name)
        )
        if about.excluded and context.status == "corrected":
            context = context._replace(status="cancelled")  # It was no patient's blood after all.
        patient, visit = (
            (about.builder.patient, about.builder.visit) if about.builder else (None, None)
        )
        codes = tuple(codes_of(child(resource, "code")))
        return Version(name, server, patient, visit, codes, context, bool(last_updated(resource)))

    def _context(self, resource: Json, lineage: list[Json], about: _About) -> Context:
        left_out = about.builder.left_out if about.builder else []
        return context_of(resource, lineage, about.specimen, self._site, left_out)


def _parts(observation: Json) -> list[Json]:
    return [observation, *children(observation, "component")]


def _source_id(server: str, name: str) -> str:
    return f"{server}/{name}" if server and name else name


def _may_be_a_finding(raw: RawValue) -> bool:
    words = "\n".join((raw.text, *raw.comments))
    return findings.is_auer_test([*raw.codes, *raw.names]) or bool(findings.auer_rods(words))


def _names_nobody(resource: Json, version: Version) -> Fault:
    place = f"{string(resource, 'resourceType')} '{string(resource, 'id')[:64]}'"
    if version.context.status == "cancelled":
        return Fault(place, FaultReason.UNKNOWN_CANCELLATION)
    return Fault(place, FaultReason.NO_SUBJECT)
