"""What people call each test and each other column of a table."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from hemastream.labs.intake.units import conversion
from hemastream.tables import heading_key

_TESTS = {
    "age": "age, patient age, age at diagnosis, age at admission, alter",
    "WBC": "wbc, wcc, white cells, white cell, white blood cells, white blood cell, leukocytes, "
    "leukocyte, leucocytes, leucocyte, leukozyten, leuko, leukos, globules blancs, total wbc",
    "Platelets": "platelets, platelet, plt, plts, thrombocytes, thrombocyte, thrombozyten, "
    "thrombo, thrombos, plaquettes",
    "Neutrophils": "anc, neutrophils, neutrophil, neut, neuts, neu, neutro, neutrophile, "
    "neutrophiles, pnn",
    "Segmented": "segmented, segmented neutrophils, neutrophils segmented, segs",
    "Bands": "bands, band neutrophils, neutrophils band",
    "Lymphocytes": "alc, lymphocytes, lymphocyte, lymph, lymphs, lym, lympho, lymphozyten",
    "Monocytes": "amc, monocytes, monocyte, mono, monos, mon, monozyten",
    "Blasts": "blasts, blast, blastes, blasten, peripheral blasts",
    "Hb": "hb, hgb, haemoglobin, hemoglobin, hamoglobin, hemoglobine",
    "MCHC": "mchc, ccmh, mean corpuscular haemoglobin concentration, "
    "mean corpuscular hemoglobin concentration, mean cell haemoglobin concentration",
    "MCV": "mcv, vgm, mean corpuscular volume, mean cell volume",
    "Fibrinogen": "fibrinogen, fibrinogene, fib, fibr, fbg, fg, fibrinogen clauss",
    "LDH": "ldh, ld, lactate dehydrogenase",
    "PT": "pt, prothrombin time, prothrombin, prothrombin activity, protime, quick, quick wert, "
    "pt quick, quick pt, pt activity, tp, taux de prothrombine",
    "INR": "inr, pt inr, international normalised ratio, international normalized ratio",
}
_TEST_BY_KEY = {
    heading_key(name): test for test, names in _TESTS.items() for name in names.split(",")
}
_COUNT_WORDS = re.compile(r"(?<![a-z])(abs|absolute|count)(?![a-z])|#")
_FILLER = re.compile(r"(?<![a-z])(in|level|value|result)(?![a-z])")

FIELDS = {
    "patient": "patient id, patient identifier, patient number, patient no, pat id, pt id, pid, "
    "mrn, medical record number, hospital number, nhs number, ipp, patienten id, subject id, "
    "id, patient, subject, case id, record id",
    "stay": "admission id, encounter id, hadm id, visit id, fallnummer",
    "name": "patient name, name, study id, lab id, lab number, case, case number, no, nr",
    "authority": "authority, assigning authority, issuing authority",
    "visit": "visit, visit id, visit number, admission, admission id, encounter, encounter id, "
    "hadm id, fallnummer",
    "specimen": "specimen id, sample id, specimen number, sample number, accession, "
    "accession number, specimen, sample",
    "material": "specimen type, sample type, material, fluid, specimen, sample",
    "collected": "collected at, collected, collection time, collection date, collection datetime, "
    "date collected, sample date, sample time, specimen date, drawn, datetime, timestamp, "
    "charttime, date, time, datum",
    "issued": "issued at, issued, reported at, reported, result time, result date, storetime",
    "born": "date of birth, birth date, dob, born, geburtsdatum, date de naissance",
    "status": "result status, status",
    "test": "loinc, loinc code, test code, code, analyte, test, test name, parameter, label",
    "value": "value, result, result value, valuenum, wert, valeur",
    "unit": "unit, units, uom, valueuom, einheit, unite",
}
"""Headings of the other columns, the preferred first.

A `stay` identifies a patient who has no id. A `name` only labels a row: it may be shared.
"""
_FIELD_KEYS = {heading_key(name) for names in FIELDS.values() for name in names.split(",")}


class NamedTest(NamedTuple):
    test: str
    unit: str = ""
    """Whatever the name says besides the test. It may be no unit that we know."""
    implies: str = ""
    """`G/L` if the name says "a count", `%` if it says "Quick": the kind, but not the unit."""


def spellings(field: str) -> list[str]:
    return FIELDS[field].split(", ")


def is_known_heading(heading: str) -> bool:
    if heading_key(heading) in _FIELD_KEYS:
        return True
    named = named_test(heading)
    return named is not None and (not named.unit or bool(conversion(named.test, named.unit)))


@lru_cache(maxsize=4096)
def named_test(name: str) -> NamedTest | None:
    """Read a name such as `Fibrinogen (mg/dL)`, `PLT_G_L` or `% monocytes`."""
    if len(name) > 120 or heading_key(name) in _FIELD_KEYS:
        return None
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).casefold()
    text, counted = _COUNT_WORDS.subn(" ", text)
    text = re.sub(r"^\s*(%|percent)(.*)", r"\2 %", text)
    # The longest name wins. It ends with a word, or a known unit follows it directly.
    for end in range(len(text), 0, -1):
        key = heading_key(text[:end])
        if not text[end - 1].isalpha() or (test := _TEST_BY_KEY.get(key)) is None:
            continue
        unit = _without_synonym(test, _FILLER.sub("", text[end:]))
        if not text[end : end + 1].isalpha() or conversion(test, unit):
            is_count = counted or key in ("anc", "alc", "amc")
            return NamedTest(test, unit, "%" if "quick" in key else "G/L" if is_count else "")
    return None


def _without_synonym(test: str, rest: str) -> str:
    """The unit in what follows a name, as in `White cells (WBC), G/L`."""
    first = re.match(r"\W*\(([^)]*)\)", rest)
    if first and _TEST_BY_KEY.get(heading_key(first[1])) == test:
        rest = rest[first.end() :]
    return rest.strip(" _,.:-()[]\n")
