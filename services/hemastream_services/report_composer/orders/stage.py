"""Tells the composer each case's order, and asks for the blood count that goes with it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from hemastream.flow.cases.samples import case_id_of, id_in_files
from hemastream.runtime.stages.stage import Outcome
from hemastream_schemas.base import Message, content_id
from hemastream_schemas.cases import CaseChecked
from hemastream_schemas.orders import (
    CountFound,
    CountWanted,
    Order,
    OrderedCase,
    OrderReceived,
    SampleSeen,
)
from hemastream_services.report_composer.orders import book, matching
from hemastream_services.report_composer.orders.state import NumberState, Sample

Incoming = OrderReceived | CaseChecked | SampleSeen | CountFound

_NOT_ANSWERED = "the blood count has not been looked up yet"


@dataclass(frozen=True)
class OrderMatcher:
    keep_for: timedelta

    def handle(self, message: Incoming, state: NumberState | None) -> Outcome[NumberState]:
        if isinstance(message, CaseChecked):
            message = _sample_of(message)
            if message.sample > 1:  # Its key is that of `C-17 (2)`, and the order's that of `C-17`.
                return Outcome(messages=[message])
        if isinstance(message, CountFound):
            return _with_count(state, message) if state else Outcome()
        before = state or NumberState(number=message.number)
        entries, samples = list(before.entries), before.samples
        sent: list[Message] = []
        if isinstance(message, OrderReceived):
            entries, relayed = book.apply(entries, message, self.keep_for)
            sent += relayed
        else:
            samples = _with_sample(samples, message)
        after = before.model_copy(update={"entries": tuple(entries), "samples": samples})
        after = self._matched(after, message.received_at, sent)
        return Outcome(None if after == state else after, sent)

    def _matched(self, state: NumberState, now: datetime, sent: list[Message]) -> NumberState:
        """Adds to `sent` whatever has changed for a sample."""
        bearing = [each for each in state.entries if state.number in each.order.addresses]
        fitting = matching.by_sample(bearing, state.samples, self.keep_for)
        samples = {}
        for number, sample in state.samples.items():
            order, conflict = matching.choose(fitting[number], sample, self.keep_for)
            wanted = order and _count_wanted(state.number, number, order, now)
            question = wanted.question if wanted else ""
            if order and wanted and sample.order and question == sample.question:
                answer = {"count": sample.order.count, "no_count": sample.order.no_count}
                order = order.model_copy(update=answer)
            elif order and wanted:
                order = order.model_copy(update={"no_count": _NOT_ANSWERED})
                sent.append(wanted)
            asked = sample.model_copy(update={"question": question})
            samples[number] = _with_order(asked, order, conflict)
            sent += _news(state, number, samples[number], now)
        in_use = [each for group in fitting.values() for each in group]
        kept = tuple(e for e in bearing if now - e.received_at <= self.keep_for or e in in_use)
        latest = max((each.received_at for each in kept), default=now)
        expiry = latest + self.keep_for
        times = {"orders_expire_at": expiry, "due_at": None if samples else expiry}
        return state.model_copy(update={"entries": kept, "samples": samples, **times})


def _sample_of(case: CaseChecked) -> SampleSeen:
    return SampleSeen(
        id=content_id("sample_seen", case.id),
        number=id_in_files(case.sample, case.case_id),
        sample=case.sample,
        revision=case.revision,
        patient=case.patient,
        acquired=tuple(dict.fromkeys(tube.description.acquired for tube in case.all_tubes)),
        received_at=case.received_at,
    )


def _with_sample(samples: dict[int, Sample], seen: SampleSeen) -> dict[int, Sample]:
    known = samples.get(seen.sample)
    if known and known.case_revision >= seen.revision:
        return samples
    stated = {"patient": seen.patient, "acquired": seen.acquired, "case_revision": seen.revision}
    if known:
        return samples | {seen.sample: known.model_copy(update=stated)}
    return samples | {
        seen.sample: Sample.model_validate(stated | {"received_at": seen.received_at})
    }


def _count_wanted(number: str, sample: int, order: Order, now: datetime) -> CountWanted | None:
    if order.cancelled or not (order.is_blood and order.patient and order.collected_at):
        return None
    question = content_id("count", number, sample, order.patient, order.collected_at.isoformat())
    return CountWanted(
        id=content_id(question, now),
        patient=order.patient,
        number=number,
        question=question,
        collected_at=order.collected_at,
        received_at=now,
    )


def _with_count(state: NumberState, found: CountFound) -> Outcome[NumberState]:
    for number, sample in state.samples.items():
        if sample.order and sample.question == found.question:
            answer = {"count": found.count, "no_count": found.no_count}
            counted = _with_order(sample, sample.order.model_copy(update=answer), "")
            after = state.model_copy(update={"samples": state.samples | {number: counted}})
            return Outcome(after, _news(state, number, counted, found.received_at))
    return Outcome()


def _with_order(sample: Sample, order: Order | None, conflict: str) -> Sample:
    if (order, conflict) == (sample.order, sample.conflict):
        return sample
    changes = {"revision": sample.revision + 1, "order": order, "conflict": conflict}
    return sample.model_copy(update=changes)


def _news(before: NumberState, number: int, sample: Sample, now: datetime) -> list[OrderedCase]:
    if sample.revision == before.samples[number].revision:
        return []
    case_id = case_id_of(number, before.number)
    news = {"revision": sample.revision, "order": sample.order, "conflict": sample.conflict}
    identity = {"id": content_id("ordered_case", case_id, news), "case_id": case_id}
    return [OrderedCase.model_validate(news | identity | {"received_at": now})]
