"""Gathers one patient's measurements, whatever format they came in, into a `LabResult`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import or_
from typing import Any

from hemastream.faults import Fault, FaultReason
from hemastream.labs.intake.accounting.ledger import Account, Fate
from hemastream.labs.intake.results.arrival import Arrival, Outcomes
from hemastream.labs.intake.results.derived import INGREDIENTS, completed
from hemastream.labs.intake.results.lab_value import (
    MAIN_COUNTS,
    Context,
    LabValue,
    hides_promyelocytes,
)
from hemastream.labs.intake.results.patients import MAX_ID_LENGTH, identifying, is_overlong
from hemastream.labs.intake.results.raw import (
    RawValue,
    Unusable,
    identify_test,
    measure,
    possible_quantities,
)
from hemastream.labs.intake.results.times import age_at, is_future
from hemastream.labs.intake.vocabulary import findings
from hemastream.labs.intake.vocabulary.site import IGNORE, Site
from hemastream.labs.intake.vocabulary.spellings import NamedTest
from hemastream.labs.values import FINDINGS, check_value
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.results import Finding, LabResult

OBSERVATIONS_PER_RESULT = 1_000
"""More are sent on in several results, each of which fits a message."""
FUTURE_NOTE = "A collection time lay in the future, so the time of arrival was used instead."
_MAX_LEFT_OUT = 50
_TIMES = ("collected_at", "issued_at", "sent_at")


@dataclass
class LabResultBuilder:
    site: Site
    patient: Patient
    visit: str | None = None
    age: float | None = None
    born: datetime | None = None
    left_out: list[str] = field(default_factory=list)
    account: Account = field(default_factory=Account)
    details: PatientDetails | None = None
    _values: list[LabValue] = field(default_factory=list)
    _unusable_counts: list[tuple[str, Context]] = field(default_factory=list)
    _ingredients: list[tuple[RawValue, str, LabValue]] = field(default_factory=list)
    _rejections: list[Context] = field(default_factory=list)
    _specimens_of_our_tests: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._ids = self.patient.authority, self.patient.id, self.visit or ""
        self.has_overlong_id = is_overlong(self.patient, self.visit)

    def take(self, raw: RawValue, context: Context) -> None:
        """Read a value as it was written, with its comments, and record its fate."""
        named, is_certain = identify_test(raw, self.site)
        test = named.test if named else ""
        fate: Fate
        if self.has_overlong_id:
            fate = "no_patient"
        elif named is None:
            fate, test = self._take_other(raw, context)
        elif is_certain:
            known = len(self._values)
            fate = self._take_test(named, raw, context)
            for each in self._values[known:]:
                if each.value is not None and each.quantity in INGREDIENTS:
                    self._ingredients.append((raw, test, each))
                    return
        else:
            fate = self._leave_unknown(named, raw, context)
        raw.record(self.account, fate, test)

    def add(self, measured: LabValue) -> Fate:
        """Add a value, or name it as impossible. The caller records its fate."""
        kept, context = measured.checked(), measured.context
        if kept.value is None:
            self.left_out.append(kept.note)
            self.count_unusable(kept.quantity, context)
        if kept.quantity == "age":
            self.age = self.age if kept.value is None else kept.value
        elif context.status == "cancelled" and kept.quantity == "Specimen_rejected":
            # A rejection is often the reason for a cancellation, and must outlive it.
            self._values.append(kept._replace(context=context._replace(status="final")))
        elif context.status == "cancelled" or (
            kept.value is None and context.status == "corrected"
        ):
            self.withdraw(kept.quantity, context)
        elif kept.value is not None:
            self._values.append(kept)
        return "impossible" if kept.value is None else "used"

    def count_unusable(self, quantity: str, context: Context) -> None:
        """Note that a value was left out. If it is a WBC or platelet count, somebody is told."""
        if quantity in MAIN_COUNTS.values() and context.status != "cancelled":
            self._unusable_counts.append((quantity, context))

    def comment(self, text: str, context: Context, *, on_specimen: bool = True) -> bool:
        """Add the findings in a comment, and say whether it held any."""
        stated = findings.stated_in(text, on_specimen=on_specimen)
        for name, value in stated.items():
            if name == "Specimen_rejected":
                self.reject(context)
            else:
                self.add(LabValue(name, value, None, context, second_method=name not in FINDINGS))
        return bool(stated)

    def reject(self, context: Context) -> None:
        """The specimen was rejected, which matters if it was meant for any of our tests."""
        self._rejections.append(context)

    def expect(self, tests: Sequence[NamedTest], context: Context) -> None:
        """These tests were ordered on the specimen, whether or not they have results."""
        if any(named.test not in findings.ON_OTHER_TUBE for named in tests):
            self._specimens_of_our_tests.add(context.specimen)

    def cancel_order(self, tests: Sequence[NamedTest], context: Context) -> None:
        """Withdraw these tests, and what was found by them."""
        for named in tests:
            self._withdraw_test(named, RawValue(), context)
            if named.test == "Blasts":
                self.withdraw("Auer_rods", context)

    def find(self, finding: Finding, context: Context, *, present: bool = True) -> None:
        self.add(LabValue(finding, float(present), None, context))

    def withdraw(self, quantity: str, context: Context) -> None:
        self._values.append(LabValue(quantity, None, None, context._replace(status="cancelled")))

    def finish(self, arrival: Arrival, place: str, *, even_if_empty: bool = False) -> Outcomes:
        """The result; a fault if every value was left out; by default nothing if none was ours."""
        if self.has_overlong_id:
            yield Fault(place, FaultReason.OVERLONG_ID, str(MAX_ID_LENGTH))
            return
        self._add_specimen_findings()
        values, now = completed(self._values, self.site.prothrombin), arrival.received_at
        self._settle_ingredients(values)
        contexts = {each.context for each in values}
        if any(is_future(context.collected_at, now) for context in contexts):
            self.left_out.append(FUTURE_NOTE)
        times = {context: _times_to_change(context, now) for context in contexts}
        age = self._age(values, now)
        left_out = tuple(dict.fromkeys(self.left_out))[:_MAX_LEFT_OUT]
        if left_out and all(each.quantity == "Count_unusable" for each in values):
            yield Fault(place, FaultReason.NO_USABLE_VALUE, " ".join(left_out))
            even_if_empty = False
        for start in range(0, max(len(values), even_if_empty), OBSERVATIONS_PER_RESULT):
            part = values[start : start + OBSERVATIONS_PER_RESULT]
            stated = list(map(_stated, part))
            content = self._ids, age, stated, left_out, arrival.historical
            yield LabResult(
                id=content_id("lab_result", *content, *identifying(self.details)),
                patient=self.patient,
                visit=self.visit,
                age=age,
                details=self.details,
                observations=list(map(or_, stated, [times[each.context] for each in part])),
                left_out=left_out,
                historical=arrival.historical,
                received_at=now,
            )

    def _take_test(self, named: NamedTest, raw: RawValue, context: Context) -> Fate:
        on_specimen = named.test not in findings.ON_OTHER_TUBE
        if on_specimen:
            self._specimens_of_our_tests.add(context.specimen)
        words = _words(raw)
        has_finding = bool(words) and self.comment(words, context, on_specimen=on_specimen)
        if raw.form == "comment":
            return "used" if has_finding else "not_needed"
        is_unclottable = bool(words) and findings.is_unclottable(words, named.test)
        if context.status == "cancelled":
            self._withdraw_test(named, raw, context)
            return "used"
        found = measure(named, raw, self.site, context)
        if not isinstance(found, Unusable):
            return self.add(found)
        # A correction says that the earlier value was wrong, even if it brings no new one.
        # Corrected prose may be only a comment on that value.
        if context.status == "corrected":
            is_prose = raw.form == "text" and found.reason == "unreadable"
            if is_prose and not (has_finding or is_unclottable):
                return "not_needed"
            self._withdraw_test(named, raw, context)
        if is_unclottable:
            self.find("No_clot", context)
            return "used"
        if found.reason != "pending":
            self.left_out.append(f"Left out {named.test}: {found.problem}.")
            self.count_unusable(MAIN_COUNTS.get(named.test, ""), context)
            if hides_promyelocytes(named.test, raw.text):
                self._unusable_counts.append(("Promyelocytes_percent", context))
        return found.reason

    def _take_other(self, raw: RawValue, context: Context) -> tuple[Fate, str]:
        """A test that is no number of ours may still report a finding."""
        mapped = [self.site.codes.get(code.casefold(), "") for code in raw.codes]
        if IGNORE in mapped:
            return "not_needed", ""
        labels = [label for label in (*raw.codes, *raw.names, *mapped) if label]
        words = _words(raw)
        if not findings.is_auer_test(labels):
            on_specimen = findings.is_about_specimen(labels)
            has_finding = words and self.comment(words, context, on_specimen=on_specimen)
            return ("used", "comment") if has_finding else ("not_needed", "")
        seen = findings.presence(raw.text)
        if seen is None:
            seen = findings.auer_rods(words)
        if seen is not None or context.status == "cancelled":
            self.find("Auer_rods", context, present=bool(seen))
            return "used", "Auer rods"
        if raw.text:
            self.left_out.append(findings.unclear_auer_note(raw.text))
        return "unreadable" if raw.text else "pending", "Auer rods"

    def _leave_unknown(self, named: NamedTest, raw: RawValue, context: Context) -> Fate:
        label = next(filter(None, (*raw.codes, *raw.names)))
        self.left_out.append(
            f"Left out code '{label[:40]}': if it is {named.test} in blood, "
            "add it to the site's codes."
        )
        if raw.text and (raw.in_blood or named.test == "Platelets"):
            self.count_unusable(MAIN_COUNTS.get(named.test, ""), context)
        self.comment(_words(raw), context, on_specimen=False)
        return "unknown_code"

    def _withdraw_test(self, named: NamedTest, raw: RawValue, context: Context) -> None:
        if named.test != "age":
            for quantity in possible_quantities(named, raw.units):
                self.withdraw(quantity, context)
        if context.status == "cancelled" and named.test in findings.CLOTTING_TESTS:
            self.withdraw("No_clot", context)

    def _add_specimen_findings(self) -> None:
        if self._rejections:
            # Another department's rejected tube is no concern of ours.
            ours = self._specimens_of_our_tests | {
                each.context.specimen for each in self._values if each.quantity != "LDH_UI_L"
            }
            for context in self._rejections:
                if context.specimen in ours:
                    self.find("Specimen_rejected", context)
        if self._unusable_counts:
            valued = {each.slot for each in self._values if each.value is not None}
            for quantity, context in self._unusable_counts:
                if LabValue(quantity, None, None, context).slot not in valued:
                    self.find("Count_unusable", context)

    def _settle_ingredients(self, values: list[LabValue]) -> None:
        """A value that serves only to derive another has its fate once the report is complete."""
        sent = {each.slot[:3] for each in values} if self._ingredients else set()
        for raw, test, each in self._ingredients:
            is_used = each._replace(quantity=INGREDIENTS[each.quantity]).slot[:3] in sent
            raw.record(self.account, "used" if is_used else "pending", test)

    def _age(self, values: list[LabValue], now: datetime) -> float | None:
        age = self.age
        if age is None and self.born:
            contexts = (value.context for value in values)
            times = (each.collected_at or each.issued_at or each.sent_at for each in contexts)
            first = min(filter(None, times), default=None)
            age = age_at(self.born, now if is_future(first, now) else first) if first else None
        if age is not None:
            age, note = check_value("age", age)
            self.left_out += [note] if note else []
        return age


def _words(raw: RawValue) -> str:
    """The value and its comments, or nothing if it is a bare number, as nearly all are."""
    is_bare = raw.text.replace(".", "").isdigit() and not raw.comments
    return "" if is_bare else "\n".join((raw.text, *raw.comments)).strip()


def _stated(value: LabValue) -> dict[str, Any]:
    """The fields of its observation that a resend repeats."""
    context = value.context
    fields = {
        "analyte": value.quantity,
        "value": value.value,
        "comparator": value.comparator,
        "status": context.status,
        "specimen": context.specimen[:MAX_ID_LENGTH],
        "collected_at": context.collected_at,
        "issued_at": context.issued_at,
        "note": value.note,
    }
    if context.source_id:
        fields["source_id"] = context.source_id[-MAX_ID_LENGTH:]
    return fields


def _times_to_change(context: Context, now: datetime) -> dict[str, datetime | None]:
    """A time in the future would outrank every later report, so it counts as received now."""
    changes = {"sent_at": context.sent_at} if context.sent_at else {}
    future = (name for name in _TIMES if is_future(getattr(context, name), now))
    return changes | dict.fromkeys(future)
