"""Where every interface hands in its input: results go on, and the rest is set aside."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from hemastream.labs.intake.draft import Arrival, Fault
from hemastream.labs.intake.fhir import read_fhir
from hemastream.labs.intake.site import Sites, site_for
from hemastream.runtime.outbox import Outbox
from hemastream_schemas.base import Message
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_schemas.results import LabResult
from hemastream_services.lab_intake.memory import KnownPatients

_FAULTS_QUOTED = 20


@dataclass(frozen=True)
class Desk:
    outbox: Outbox
    sites: Sites

    def arrival(self, *, historical: bool = False, file_name: str = "") -> Arrival:
        identify = KnownPatients(self.outbox.database)
        return Arrival(datetime.now(UTC), historical, file_name, identify)

    def read_fhir(self, document: object, origin: str) -> list[LabResult | Fault]:
        return list(read_fhir(document, site_for(self.sites, origin), self.arrival()))

    def messages(
        self, outcomes: Iterable[LabResult | Fault], payload: bytes, source: str
    ) -> Iterator[Message]:
        """The results, then one dead letter for all the faults."""
        faults = []
        for outcome in outcomes:
            if isinstance(outcome, LabResult):
                yield outcome
            else:
                faults.append(outcome)
        if faults:
            yield self.dead_letter(payload, source, summary(faults))

    def dead_letter(self, payload: bytes, source: str, reason: str) -> DeadLetter:
        return DeadLetter.of(
            payload,
            stage=self.outbox.sender,
            reason=reason,
            failed_at=datetime.now(UTC),
            source=source,
        )


def summary(faults: Sequence[Fault]) -> str:
    count = [f"{len(faults):,} parts gave no result."] if len(faults) > 1 else []
    return "\n".join([*count, *faults[:_FAULTS_QUOTED]])
