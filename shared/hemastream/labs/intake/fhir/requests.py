"""The orders in FHIR R4 ServiceRequests, with their Patients and Specimens."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from hemastream.labs.intake.fhir.bundle import (
    Bundle,
    Json,
    child,
    children,
    codes_of,
    literal,
    names_of,
    string,
)
from hemastream.labs.intake.fhir.details import details_of
from hemastream.labs.intake.fhir.events import is_test_data
from hemastream.labs.intake.fhir.identity import not_a_patient, patient_of
from hemastream.labs.intake.fhir.lineage import last_updated
from hemastream.labs.intake.results.arrival import Arrival, Outcomes
from hemastream.labs.intake.results.orders import OrderedSpecimen, OrderedTest, StatedOrder
from hemastream.labs.intake.results.times import first_time
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.base import Patient

_REQUEST = "ServiceRequest"
_ENDED = ("revoked", "entered-in-error")
_NO_ORDER_YET = ("draft", "proposal", "plan")
"""As its status or its intent."""
_SEXES = ("female", "male", "other", "unknown")
_NO_TEST = OrderedTest((), ())


def needed_by_flow_orders(bundle: Bundle, site: Site) -> Iterator[Json]:
    """References that are worth a fetch. Those of all a hospital's orders would not be."""
    for request in bundle.of_type(_REQUEST):
        if _test(request).is_flow(site):
            yield from children(request, "subject") + children(request, "specimen")


@dataclass(frozen=True)
class RequestReader:
    bundle: Bundle
    site: Site
    arrival: Arrival
    sender: str

    def read(self) -> Outcomes:
        for stated in self._orders():
            place = f"{_REQUEST} '{stated.reference.partition('/')[2]}'"
            yield from stated.outcomes(self.site, self.arrival, self.sender, place)

    def _orders(self) -> Iterator[StatedOrder]:
        bundle = self.bundle
        # Beside results, a request or a specimen is there to describe them.
        has_results = bool(bundle.of_type("Observation") or bundle.of_type("DiagnosticReport"))
        specimens_of: dict[int, list[Json]] = {}
        for specimen in bundle.of_type("Specimen"):
            for reference in children(specimen, "request"):
                if request := bundle.resolve(reference):
                    specimens_of.setdefault(id(request), []).append(specimen)
                elif not (has_results or is_test_data(specimen)):
                    yield from self._about_earlier(literal(reference)[1], specimen)
        for request in bundle.of_type(_REQUEST):
            test = _test(request)
            if test.is_flow(self.site) if has_results else test.may_be_flow(self.site):
                yield from self._request(request, specimens_of.get(id(request), []))
        for url, method in bundle.empty_entries:
            if method == "DELETE":
                for stated in self._about_earlier(literal({"reference": url})[1], {}):
                    yield replace(stated, action="cancelled")

    def _request(self, request: Json, pointing_here: list[Json]) -> Iterator[StatedOrder]:
        bundle, subject = self.bundle, child(request, "subject")
        person, status = bundle.resolve(subject), string(request, "status")
        is_tentative = status in _NO_ORDER_YET or string(request, "intent") in _NO_ORDER_YET
        if is_tentative or is_test_data(request) or not_a_patient(subject, person):
            return
        named = [bundle.resolve(each) or each for each in children(request, "specimen")]
        specimens = {id(each): each for each in (*named, *pointing_here)}
        numbers = _by_type(request)
        patient, reference = self._patient(subject), bundle.address(request)[1]
        for specimen in specimens.values() or [{}]:
            described = self._specimen(specimen)
            yield StatedOrder(
                action="cancelled" if status in _ENDED else "changed" if patient else "new",
                stated_at=first_time([last_updated(request)], self.site, []),
                patient=patient,
                details=details_of(bundle, person, {}, request, self.site, self.arrival),
                sex=sex if (sex := string(person, "gender")) in _SEXES else None,
                placer=numbers.get("PLAC", ""),
                filler=numbers.get("FILL", ""),
                other_numbers=[n for n in _numbers(request) if n not in numbers.values()],
                reference=reference,
                test=_test(request),
                specimen=replace(
                    described, accession=described.accession or numbers.get("ACSN", "")
                ),
            )

    def _about_earlier(self, name: str, specimen: Json) -> Iterator[StatedOrder]:
        """A specimen is often registered after its request, and sent alone."""
        if name.startswith(f"{_REQUEST}/"):
            yield StatedOrder(
                action="changed",
                stated_at=first_time([last_updated(specimen)], self.site, []),
                patient=None,
                details=None,
                reference=name,
                test=_NO_TEST,
                specimen=self._specimen(specimen),
            )

    def _patient(self, subject: Json) -> Patient | None:
        person = self.bundle.resolve(subject)
        return patient_of(subject, person, self.site, self.arrival.memory.patient)

    def _specimen(self, specimen: Json) -> OrderedSpecimen:
        """From the resource, or from a reference to one that is not there."""
        kind, collection = child(specimen, "type"), child(specimen, "collection")
        times = (
            string(collection, "collectedDateTime"),
            string(child(collection, "collectedPeriod"), "start"),
        )
        holders = (specimen, *children(specimen, "container"))
        return OrderedSpecimen(
            codes=codes_of(kind),
            names=[*names_of(kind), string(specimen, "display")],
            numbers=[number for each in holders for number in _numbers(each)],
            accession=string(child(specimen, "accessionIdentifier"), "value"),
            collected_at=first_time(times, self.site, []),
        )


def _test(request: Json) -> OrderedTest:
    concept = child(request, "code")
    system = next((string(each, "system") for each in children(concept, "coding")), "")
    return OrderedTest(codes_of(concept), names_of(concept), system)


def _numbers(resource: Json) -> list[str]:
    return [string(each, "value") for each in children(resource, "identifier")]


def _by_type(request: Json) -> dict[str, str]:
    """The placer's, the filler's and the accession number, by their codes in HL7 table 0203."""
    return {
        code: string(each, "value")
        for each in children(request, "identifier")
        for code in codes_of(child(each, "type"))
        if code in ("PLAC", "FILL", "ACSN")
    }
