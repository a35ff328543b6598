"""Gathers one patient's measurements, whatever format they came in, into a `LabResult`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from hemastream.labs.intake.accounting.ledger import Account, Fate, Ledger
from hemastream.labs.intake.results.differential import INGREDIENTS
from hemastream.labs.intake.results.entries import MAX_ID_LENGTH, Entry, completed, observation
from hemastream.labs.intake.results.fhir_memory import FhirMemory
from hemastream.labs.intake.results.raw import (
    Context,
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
from hemastream.labs.values import QUANTITIES, check_value
from hemastream.tables.numbers import Comparator
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.results import Finding, LabResult

Fault = str
"""A sentence about a part of the input that gave no result."""
Outcomes = Iterator[LabResult | Fault]

OBSERVATIONS_PER_RESULT = 1_000
"""More are sent on in several results, each of which fits a message."""
FUTURE_NOTE = "A collection time lay in the future, so the time of arrival was used instead."
_MAX_LEFT_OUT = 50
_NOT_ON_SPECIMEN = ("LDH", "age")
"""LDH is measured on another tube than the counts and clotting tests that it comes with."""
_COUNTS = {"WBC": "WBC_G_L", "Platelets": "Platelets_G_L"}


@dataclass(frozen=True)
class Arrival:
    received_at: datetime
    historical: bool = False
    file_name: str = ""
    """Goes into the name of a row that names no patient, so that a reader can find it."""
    memory: FhirMemory = field(default_factory=FhirMemory)
    ledger: Ledger = field(default_factory=Ledger)
    """Complete once the outcomes have been read, or reading has failed."""


@dataclass
class LabResultBuilder:
    site: Site
    patient: Patient
    visit: str | None = None
    age: float | None = None
    born: datetime | None = None
    left_out: list[str] = field(default_factory=list)
    account: Account = field(default_factory=Account)
    _entries: list[Entry] = field(default_factory=list)
    _unusable_counts: list[tuple[str, Context]] = field(default_factory=list)
    _ingredients: list[tuple[RawValue, str, Entry]] = field(default_factory=list)
    _rejections: list[Context] = field(default_factory=list)
    _specimens_of_our_tests: set[str] = field(default_factory=set)

    def take(self, raw: RawValue, context: Context) -> Fate:
        """Read a value as it was written, with its comments, and record its fate."""
        named, is_certain = identify_test(raw, self.site)
        test = named.test if named else ""
        fate: Fate
        if self._has_overlong_id():
            fate = "no_patient"
        elif named is None:
            fate, test = self._take_other(raw, context)
        elif is_certain:
            known = len(self._entries)
            fate = self._take_test(named, raw, context)
            for entry in self._entries[known:]:
                if entry.value is not None and entry.quantity in INGREDIENTS:
                    self._ingredients.append((raw, test, entry))
                    return fate
        else:
            fate = self._leave_unknown(named, raw, context)
        return raw.record(self.account, fate, test)

    def add(
        self,
        quantity: str,
        value: float,
        comparator: Comparator | None,
        context: Context,
        *,
        second_method: bool = False,
    ) -> Fate:
        """Add a value in its canonical unit, or name it as impossible. The caller records it."""
        kept, note = check_value(quantity, value) if quantity in QUANTITIES else (value, "")
        if kept is None:
            self.left_out.append(note)
            self.count_unusable(quantity, context)
        if quantity == "age":
            self.age = self.age if kept is None else kept
        elif context.status == "cancelled" or (kept is None and context.status == "corrected"):
            self.withdraw(quantity, context)
        elif kept is not None:
            self._entries.append(Entry(quantity, kept, comparator, context, note, second_method))
        return "impossible" if kept is None else "used"

    def count_unusable(self, quantity: str, context: Context) -> None:
        """Note that a value was left out. If it is a WBC or platelet count, somebody is told."""
        if quantity in _COUNTS.values() and context.status != "cancelled":
            self._unusable_counts.append((quantity, context))

    def comment(self, text: str, context: Context, *, on_specimen: bool = True) -> bool:
        """Add the findings in a comment, and say whether it held any."""
        seen = findings.auer_rods(text)
        is_unclottable = findings.is_unclottable(text)
        is_rejected = on_specimen and findings.is_rejection(text)
        if seen is not None:
            self.find("Auer_rods", context, present=seen)
        if share := findings.promyelocyte_share(text):
            self.add("Promyelocytes_percent", share, None, context, second_method=True)
        if is_unclottable:
            self.find("No_clot", context)
        if is_rejected:
            self.reject(context)
        return seen is not None or bool(share) or is_unclottable or is_rejected

    def reject(self, context: Context) -> None:
        """The specimen was rejected, which matters if it was meant for any of our tests."""
        self._rejections.append(context)

    def expect(self, tests: Sequence[NamedTest], context: Context) -> None:
        """These tests were ordered on the specimen, whether or not they have results."""
        if any(named.test not in _NOT_ON_SPECIMEN for named in tests):
            self._specimens_of_our_tests.add(context.specimen)

    def cancel_order(self, tests: Sequence[NamedTest], context: Context) -> None:
        """Withdraw these tests, and what was found by them."""
        for named in tests:
            self._withdraw_test(named, RawValue(), context)
            if named.test == "Blasts":
                self.withdraw("Auer_rods", context)

    def find(self, finding: Finding, context: Context, *, present: bool = True) -> None:
        # A rejection is often the reason for a cancellation, and must outlive it.
        if finding == "Specimen_rejected" and context.status == "cancelled":
            context = context._replace(status="final")
        self.add(finding, float(present), None, context)

    def withdraw(self, quantity: str, context: Context) -> None:
        self._entries.append(Entry(quantity, None, None, context._replace(status="cancelled")))

    def finish(self, arrival: Arrival, place: str, *, even_if_empty: bool = False) -> Outcomes:
        """The result; a fault if every value was left out; by default nothing if none was ours."""
        if self._has_overlong_id():
            yield f"{place} has an id of more than {MAX_ID_LENGTH} characters."
            return
        self._add_specimen_findings()
        entries, now = completed(self._entries, self.site), arrival.received_at
        self._settle_ingredients(entries)
        if any(is_future(entry.context.collected_at, now) for entry in entries):
            self.left_out.append(FUTURE_NOTE)
        age = self._age(entries, now)
        left_out = tuple(dict.fromkeys(self.left_out))[:_MAX_LEFT_OUT]
        who = (self.patient.authority, self.patient.id, self.visit or "")
        if left_out and all(entry.quantity == "Count_unusable" for entry in entries):
            yield f"{place} has no usable value. {' '.join(left_out)}"
            even_if_empty = False
        for start in range(0, max(len(entries), even_if_empty), OBSERVATIONS_PER_RESULT):
            part = entries[start : start + OBSERVATIONS_PER_RESULT]
            stated = [entry.stated() for entry in part]
            yield LabResult(
                id=content_id("lab_result", who, age, stated, left_out, arrival.historical),
                patient=self.patient,
                visit=self.visit,
                age=age,
                observations=[
                    observation(fields, entry.context, now)
                    for fields, entry in zip(stated, part, strict=True)
                ],
                left_out=left_out,
                historical=arrival.historical,
                received_at=now,
            )

    def _take_test(self, named: NamedTest, raw: RawValue, context: Context) -> Fate:
        on_specimen = named.test not in _NOT_ON_SPECIMEN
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
        found = measure(named, raw, self.site)
        if not isinstance(found, Unusable):
            return self.add(*found, context, second_method=named.second_method)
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
            self.count_unusable(_COUNTS.get(named.test, ""), context)
            if named.test == "Promyelocytes" and raw.text.strip()[:1] in set("123456789"):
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
            self.left_out.append(f"Left out Auer rods: '{raw.text[:40]}' is neither yes nor no.")
        return "unreadable" if raw.text else "pending", "Auer rods"

    def _leave_unknown(self, named: NamedTest, raw: RawValue, context: Context) -> Fate:
        label = next(filter(None, (*raw.codes, *raw.names)))
        self.left_out.append(
            f"Left out code '{label[:40]}': if it is {named.test} in blood, "
            "add it to the site's codes."
        )
        if raw.text and (raw.in_blood or named.test == "Platelets"):
            self.count_unusable(_COUNTS.get(named.test, ""), context)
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
                entry.context.specimen for entry in self._entries if entry.quantity != "LDH_UI_L"
            }
            for context in self._rejections:
                if context.specimen in ours:
                    self.find("Specimen_rejected", context)
        if self._unusable_counts:
            valued = {entry.slot for entry in self._entries if entry.value is not None}
            for quantity, context in self._unusable_counts:
                if Entry(quantity, None, None, context).slot not in valued:
                    self.find("Count_unusable", context)

    def _settle_ingredients(self, entries: list[Entry]) -> None:
        """A value that serves only to derive another has its fate once the report is complete."""
        sent = {entry.slot[:3] for entry in entries} if self._ingredients else set()
        for raw, test, entry in self._ingredients:
            is_used = entry._replace(quantity=INGREDIENTS[entry.quantity]).slot[:3] in sent
            raw.record(self.account, "used" if is_used else "pending", test)

    def _has_overlong_id(self) -> bool:
        ids = self.patient.authority, self.patient.id, self.visit or ""
        return max(map(len, ids)) > MAX_ID_LENGTH

    def _age(self, entries: list[Entry], now: datetime) -> float | None:
        age = self.age
        if age is None and self.born:
            contexts = (entry.context for entry in entries)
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
