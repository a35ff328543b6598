"""A value as its sender wrote it, in any format: which test it is, and which number."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from hemastream.errors import InputError
from hemastream.labs.intake.accounting.ledger import Account, Fate, Reason
from hemastream.labs.intake.results.lab_value import NO_CONTEXT, Context, LabValue
from hemastream.labs.intake.vocabulary.loinc import LOINC
from hemastream.labs.intake.vocabulary.materials import is_blood
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.spellings import NamedTest, named_test
from hemastream.labs.intake.vocabulary.units import UNITS, conversion, is_flag, is_whole
from hemastream.tables.numbers import DecimalMark, mark_for_whole_numbers, read_number

Form = Literal["number", "text", "coded", "comment"]

ONLY_IN_BLOOD = ("Platelets", "MCV", "MCHC", "Fibrinogen", "PT", "INR")
"""The other tests go by the same names in urine, marrow or spinal fluid."""

LOINC_FORM = re.compile(r"\d{3,6}-\d")
_GRADE = re.compile(r"[1-4] ?\++")
_PENDING = re.compile(r"(?i)pending|to follow|in progress|folgt|en cours|pendiente")
_REMARK = re.compile(
    r"(?i)(?:^|\s)[-(\[*]*\s*(?:see|siehe|voir|(?:tele)?phoned|called|(?:re)?checked|confirmed"
    r"|verified|repeat(?:ed)?|critical|low|high|manual|result)\b.*|\s*;\s*[^\W\d].*"
)


class RawValue(NamedTuple):
    codes: Sequence[str] = ()
    names: Sequence[str] = ()
    text: str = ""
    """The value. Lines after the first are comments."""
    units: Sequence[str] = ()
    """The sender's spellings of its one unit."""
    form: Form = "number"
    """`text` may be a number or prose. `coded` and `comment` are never read as numbers."""
    comments: Sequence[str] = ()
    decimal: DecimalMark | None = None
    in_blood: bool = False
    """Its specimen or order is known to be blood, so that a name alone can identify it."""
    named: NamedTest | None = None
    """Its test, if the reader has settled that already."""

    @property
    def stated_units(self) -> list[str]:
        return list(filter(None, self.units))

    def is_coded(self, site: Site) -> bool:
        return coded_test(self.codes, site) is not None

    def record(self, account: Account, fate: Fate, test: str = "") -> Fate:
        account.record(fate, _first(self.codes), _first(self.names), _first(self.units), test)
        return fate


class Unusable(NamedTuple):
    reason: Reason
    problem: str = ""


def _first(texts: Sequence[str]) -> str:
    return next(filter(None, texts), "")


def coded_test(codes: Sequence[str], site: Site) -> NamedTest | None:
    """The site's own word on a code comes before LOINC's."""
    for code in codes if site.codes else ():
        if name := site.codes.get(code.casefold()):
            return named_test(name)
    return next(filter(None, map(LOINC.get, codes)), None)


def identify_test(raw: RawValue, site: Site) -> tuple[NamedTest | None, bool]:
    """The test that it is or looks like, and whether that is certain.

    Codes decide. A name does only if it is plain, fits the unit, and no LOINC code says otherwise.
    """
    if named := raw.named or coded_test(raw.codes, site):
        return named, True
    names = [name for name in raw.names if name]
    if any(text.casefold() in site.codes for text in (*raw.codes, *names)):
        is_ignored = any(code.casefold() in site.codes for code in raw.codes)
        return None if is_ignored else coded_test(names, site), True
    for text in (*names, *raw.codes):
        named = named_test(text) if text else None
        if named is None or not all(map(is_blood, names)):
            continue
        units = [site.unit(unit) for unit in raw.stated_units]
        fits = any(conversion(named.test, unit) for unit in units)
        # Another test's unit rules a name out. No unit, or one that we don't know, does not.
        if not fits and (not _is_plain(named) or any(map(_is_known_unit, units))):
            continue
        is_certain = (
            _is_plain(named)
            and (fits or not units)
            and (text in names or not names)
            and (raw.in_blood or named.test in ONLY_IN_BLOOD)
            and not any(map(LOINC_FORM.fullmatch, raw.codes))
        )
        if is_certain or (units and named.test != "age"):
            return named, is_certain
    return None, True


def _is_known_unit(unit: str) -> bool:
    return any(conversion(test, unit) for test in UNITS)


def _is_plain(named: NamedTest) -> bool:
    return not named.unit or conversion(named.test, named.unit) is not None


def measure(
    named: NamedTest, raw: RawValue, site: Site, context: Context = NO_CONTEXT
) -> LabValue | Unusable:
    """The number in its canonical unit, or why there is none."""
    text, decimal = raw.text.strip().partition("\n")[0].strip(), raw.decimal
    units = raw.stated_units or [named.unit]
    if _PENDING.match(text):
        return Unusable("pending")
    if text and (raw.form == "coded" or _GRADE.fullmatch(text)):
        return Unusable("unreadable", f"'{text[:40]}' is a category, not a number")
    if decimal is None and any(is_whole(named.test, site.unit(unit)) for unit in units):
        decimal = mark_for_whole_numbers([text])
    try:
        number = read_number(text, decimal)
    except InputError as error:
        return Unusable("unreadable", str(error))
    if number is None:
        return Unusable("pending")
    typed = number.suffix and _typed_unit(named, number.suffix)
    for unit in [typed] if typed else units:
        if found := conversion(named.test, site.unit(unit)):
            value = LabValue.of(number, found, context)
            return value._replace(second_method=True) if named.second_method else value
    if unit := typed or units[0]:
        problem = f"'{text[:40]}' has the unknown unit '{unit[:40]}'"
        return Unusable("unreadable" if typed else "unknown_unit", problem)
    return Unusable("no_unit", f"'{text[:40]}' has no unit")


def _typed_unit(named: NamedTest, suffix: str) -> str:
    """What follows a number, without its flags and remark."""
    words = _REMARK.sub("", suffix).split()
    while words and is_flag(words[-1]):
        if any(map(str.isalnum, words[0])) and conversion(named.test, " ".join(words)):
            break
        words.pop()
    return " ".join(words)


def possible_quantities(named: NamedTest, units: Sequence[str]) -> list[str]:
    """What a withdrawal refers to, though it often comes without a unit."""
    for unit in (*units, named.unit, named.implies):
        if found := conversion(named.test, unit):
            return [found.quantity]
    return sorted({each.quantity for each in UNITS[named.test].values()})
