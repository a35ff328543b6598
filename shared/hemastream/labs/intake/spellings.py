"""What people call each test and each other column of a table."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from hemastream.labs.intake.units import conversion
from hemastream.tables import heading_key

_TESTS = {
    "age": "age, patient age, age at diagnosis, age at admission, alter, edad, eta, leeftijd",
    "WBC": "wbc, wbcs, wcc, tlc, white cells, white cell, white blood cells, white blood cell, "
    "leukocytes, leukocyte, leucocytes, leucocyte, leukozyten, leuko, leukos, leuk, leuco, gb, "
    "globules blancs, leucocitos, leucociti, globuli bianchi, leukocyten, leukocyter",
    "Platelets": "platelets, platelet, plt, plts, thrombocytes, thrombocyte, thrombozyten, "
    "thrombo, thrombos, plaquettes, plaq, plq, plaquetas, piastrine, trombocyten, trombocyter",
    "Neutrophils": "anc, neutrophils, neutrophil, neut, neuts, neu, ne, neutro, neutrophile, "
    "neutrophiles, pnn, polynucleaires neutrophiles, poly neutrophiles, neutrophile granulozyten, "
    "neutrofilos, neutrofili, neutrofielen",
    "Segmented": "segmented, segmented neutrophils, neutrophils segmented, segs, segmentkernige",
    "Bands": "bands, band neutrophils, neutrophils band, stabkernige",
    "Lymphocytes": "alc, lymphocytes, lymphocyte, lymph, lymphs, lym, ly, lympho, lymphos, "
    "lymphozyten, linfocitos, linfociti, lymfocyten",
    "Monocytes": "amc, monocytes, monocyte, mono, monos, mon, mo, monozyten, monocitos, monociti, "
    "monocyten",
    "Blasts": "blasts, blast, blastes, blasten, blastos, blasti, peripheral blasts",
    "Promyelocytes": "promyelocytes, promyelocyte, promyelo, promyelozyten, promielocitos, "
    "promielociti",
    "Hb": "hb, hgb, haemoglobin, hemoglobin, hamoglobin, haemoglobine, hemoglobine, hemoglobina, "
    "emoglobina",
    "MCHC": "mchc, ccmh, chcm, mean corpuscular haemoglobin concentration, "
    "mean corpuscular hemoglobin concentration, mean cell haemoglobin concentration",
    "MCV": "mcv, vgm, vcm, mean corpuscular volume, mean cell volume, volume globulaire moyen",
    "Fibrinogen": "fibrinogen, fibrinogene, fibrinogeno, fibrinogeen, fib, fibr, fbg, "
    "fg, fibrinogen activity, clauss fibrinogen",
    "LDH": "ldh, ld, lactate dehydrogenase, lactate deshydrogenase, laktatdehydrogenase",
    "PT": "pt, prothrombin time, prothrombin, prothrombin activity, protime, quick, quick wert, "
    "pt quick, quick pt, pt activity, tp, taux de prothrombine, tpz, thromboplastinzeit, "
    "actividad de protrombina, tiempo de protrombina, tempo di protrombina",
    "INR": "inr, pt inr, international normalised ratio, international normalized ratio",
}
_TEST_BY_KEY = {
    heading_key(name): test for test, names in _TESTS.items() for name in names.split(",")
}
_COUNT_WORDS = re.compile(r"(?<![a-z])(abs|absolu[et]?|absolute|count)(?![a-z])|#")
_SHARE_WORDS = re.compile(r"(?<![a-z])(rel|relati(f|ve?))(?![a-z])")
_SHARE_NAMES = re.compile("quick|activi|taux")
_PREFIX = re.compile(r"^\s*(total|blood|serum|plasma)[ _]|^[bps]-")
_FILLER = re.compile(
    r"(?<![a-z])(in|level|value|result|total|blood|serum|plasma|auto(mated)?|manual"
    r"|(n\.? ?|nach )?clauss|ifcc|37 ?°c)(?![a-z])"
)

FIELDS = {
    "patient": "patient id, patient identifier, patient number, patient no, pat id, pt id, pid, "
    "mrn, medical record number, hospital number, nhs number, ipp, patienten id, subject id, "
    "n patient, no patient, numero patient, id patient, nip, pat nr, patientennummer, "
    "patienten nr, nhc, id, patient, subject, case id, record id",
    "stay": "admission id, encounter id, hadm id, visit id, csn, fallnummer, fall nr, iep, nda",
    "name": "patient name, name, study id, lab id, lab number, case, case number, no, nr",
    "authority": "authority, assigning authority, issuing authority",
    "visit": "visit, visit id, visit number, admission, admission id, encounter, encounter id, "
    "hadm id, csn, fallnummer, fall nr, iep, nda",
    "specimen": "specimen id, sample id, specimen number, sample number, accession, "
    "accession number, auftragsnummer, specimen, sample",
    "material": "specimen type, sample type, material, fluid, specimen, sample",
    "collected": "collected at, collected, collection time, collection date, collection datetime, "
    "date collected, sample date, sample time, specimen date, drawn, datetime, timestamp, "
    "charttime, date de prelevement, heure de prelevement, abnahme, "
    "abnahmedatum, abnahmezeit, entnahme, date, time, datum, uhrzeit, heure, fecha",
    "issued": "issued at, issued, reported at, reported, result time, result date, storetime",
    "born": "date of birth, birth date, dob, born, geburtsdatum, date de naissance",
    "status": "result status, status",
    "test": "loinc, loinc code, test code, code, analyte, test, test name, component, "
    "component name, parameter, parametre, analyse, analyt, examen, untersuchung, label",
    "value": "value, result, result value, valuenum, wert, messwert, ergebnis, valeur, resultat",
    "comparator": "comparator, operator",
    "unit": "unit, units, uom, valueuom, result unit, result units, einheit, unite, unites",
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
    """`G/L` if the name says "a count", `%` if "Quick" or "relative": a kind, not a unit."""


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
    text, shared = _SHARE_WORDS.subn(" ", text)
    text = re.sub(r"^\s*(%|percent)(.*)", r"\2 %", _PREFIX.sub("", text))
    # The longest name wins. It ends with a word, or a known unit follows it directly.
    for end in range(len(text), 0, -1):
        key = heading_key(text[:end])
        if not text[end - 1].isalpha() or (test := _TEST_BY_KEY.get(key)) is None:
            continue
        unit = _without_synonym(test, _FILLER.sub("", text[end:]))
        if not text[end : end + 1].isalpha() or conversion(test, unit):
            is_count = counted or key in ("anc", "alc", "amc")
            is_share = shared or (test == "PT" and _SHARE_NAMES.search(key))
            return NamedTest(test, unit, "%" if is_share else "G/L" if is_count else "")
    return None


def _without_synonym(test: str, rest: str) -> str:
    """The unit in what follows a name, as in `White cells (WBC), G/L`."""
    first = re.match(r"\W*\(([^)]*)\)", rest)
    if first and _TEST_BY_KEY.get(heading_key(first[1])) == test:
        rest = rest[first.end() :]
    return rest.strip(" _,.:-()[]\n")
