"""Reads a delivery from any interface, and publishes its results and its dead letter."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from hemastream.faults import Fault, FaultReason
from hemastream.labs.intake.accounting.feeds import record_refusal
from hemastream.labs.intake.redaction import without_names
from hemastream.labs.intake.results.arrival import Arrival, Outcome
from hemastream.labs.intake.vocabulary.site import Sites
from hemastream.runtime.storage.faults import is_transient, reason_for
from hemastream.runtime.storage.outbox import Envelope, Outbox
from hemastream_schemas.base import Message
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_schemas.results import LabResult
from hemastream_services.common.resources import Resources
from hemastream_services.lab_intake.store import ledgers
from hemastream_services.lab_intake.store.fhir_state import StoredFhirMemory
from hemastream_services.lab_intake.store.tables import MIGRATIONS

_FAULTS_QUOTED = 20


Read = Callable[[Arrival], Iterable[Outcome]]


@dataclass(frozen=True)
class Reading:
    """One delivery, read and ready to be stored."""

    outcomes: list[Outcome]
    error: Exception | None
    """What stopped the reading. Results that came before it are kept."""
    messages: list[Message]
    ledger: ledgers.DeliveryLedger

    @property
    def refusal(self) -> str:
        return reason_for(self.error) if self.error else ""


@dataclass(frozen=True)
class IntakePublisher:
    outbox: Outbox
    sites: Sites
    store_names: bool = True

    @classmethod
    def open(
        cls, resources: Resources, sites: Sites, *, store_names: bool = True
    ) -> "IntakePublisher":
        resources.migrate(MIGRATIONS)
        return cls(resources.outbox, sites, store_names)

    def publish(self, interface: str, payload: bytes, read: Read) -> Reading:
        """Read and store a delivery. It raises only if that is worth trying again."""
        reading = self.read(interface, payload, read, sender=interface)
        self.store(reading)
        return reading

    def read(self, interface: str, payload: bytes, read: Read, *, sender: str) -> Reading:
        """`sender` is used for a delivery that is refused before its own sender is read."""
        arrival, error = self.arrival(), None
        outcomes: list[Outcome] = []
        try:
            outcomes.extend(read(arrival))
        except Exception as raised:
            if is_transient(raised):
                raise
            error = raised
            record_refusal(arrival.ledger, sender)
        refusal = [Fault("", FaultReason.REFUSED, reason_for(error))] if error else []
        messages = list(self.messages([*outcomes, *refusal], payload, interface))
        ledger = ledgers.DeliveryLedger(interface, arrival.received_at, arrival.ledger)
        return Reading(outcomes, error, messages, ledger)

    def store(self, *readings: Reading) -> None:
        """Results, dead letters and ledgers commit together."""
        envelopes = (Envelope.around(each) for reading in readings for each in reading.messages)
        with self.outbox.transaction(envelopes) as transaction:
            ledgers.append(transaction.connection, [reading.ledger for reading in readings])

    def record(self, ledger: ledgers.DeliveryLedger) -> None:
        """For a file, whose results take many commits. The next of them flushes it to disk."""
        with self.outbox.database.write(redoable=True) as connection:
            ledgers.append(connection, [ledger])

    def arrival(self, *, historical: bool = False, file_name: str = "") -> Arrival:
        memory = StoredFhirMemory(self.outbox.database)
        return Arrival(
            datetime.now(UTC), historical, file_name, memory, store_names=self.store_names
        )

    def messages(
        self, outcomes: Iterable[Outcome], payload: bytes, source: str
    ) -> Iterator[Message]:
        """The results and events, then one dead letter for all the faults."""
        faults: list[Fault] = []
        for outcome in outcomes:
            if isinstance(outcome, Fault):
                faults.append(outcome)
                continue
            yield outcome
            if isinstance(outcome, LabResult):
                faults += _unusable_counts(outcome)
        if faults:
            quotable = faults if self.store_names else [each.unquoted() for each in faults]
            yield self.dead_letter(payload, source, summary(quotable))

    def dead_letter(self, payload: bytes, source: str, reason: str) -> DeadLetter:
        letter = DeadLetter.of(
            payload,
            stage=self.outbox.sender,
            reason=reason,
            failed_at=datetime.now(UTC),
            source=source,
        )
        return self.redacted(letter)

    def redacted(self, letter: DeadLetter) -> DeadLetter:
        if self.store_names:
            return letter
        return letter.model_copy(update={"payload": without_names(letter.payload)})


def _unusable_counts(result: LabResult) -> list[Fault]:
    """The readers have already reported a result that has no usable value at all."""
    analytes = {observation.analyte for observation in result.observations}
    if "Count_unusable" in analytes and len(analytes) > 1:
        return [Fault("A patient", FaultReason.COUNT_UNUSABLE, " ".join(result.left_out))]
    return []


def summary(faults: Sequence[Fault]) -> str:
    count = [f"{len(faults):,} parts could not be used."] if len(faults) > 1 else []
    return "\n".join([*count, *map(str, faults[:_FAULTS_QUOTED])])
