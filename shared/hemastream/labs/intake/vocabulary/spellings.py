"""What people call each test and each other column of a table.

A test's name is one of its spellings, any qualifiers that do not change what is measured, and
perhaps a unit. Any other word stays in the unit, so that the name is reported and not used.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from hemastream.labs.intake.vocabulary.units import conversion
from hemastream.tables import heading_key

_TESTS = {
    "age": "age, pt age, age at diagnosis, age at admission, age at collection, anchor age, "
    "alter, edad, eta, idade, leeftijd",
    "WBC": "wbc, wbcs, wcc, tlc, twbc, white cells, white cell, leukocytes, leukocyte, "
    "leucocytes, leucocyte, leukozyten, leuko, leukos, leuk, leuco, gb, globules blancs, "
    "leucocitos, globulos blancos, leucociti, globuli bianchi, leukocyten, leukocyter, lpk",
    "Platelets": "platelets, platelet, plt, plts, pltc, thrombocytes, thrombocyte, thrombozyten, "
    "thrombo, thrombos, plaquettes, plaquettaire, plaq, plq, plaquetas, piastrine, trombocyten, "
    "trombocyter, tpk",
    "Neutrophils": "anc, neutrophils, neutrophil, neut, neuts, neu, ne, neutro, neutros, polys, "
    "neutrophile, neutrophiles, pnn, polymorphs, polynucleaires neutrophiles, poly neutrophiles, "
    "neutrophile granulozyten, neutrophil granulocytes, neutrofilos, neutrofili, neutrofielen",
    "Segmented": "segmented, segmented neutrophils, segmented neutrophil, neutrophils segmented, "
    "seg neutrophils, seg, segs, segmentkernige, segmentados",
    "Bands": "bands, band, band neutrophils, band form neutrophils, band forms, neutrophils band, "
    "neutrophils band form, stabs, stabkernige",
    "Lymphocytes": "alc, lymphocytes, lymphocyte, lymph, lymphs, lym, ly, lympho, lymphos, "
    "lymphozyten, linfocitos, linfociti, lymfocyten",
    "Monocytes": "amc, monocytes, monocyte, mono, monos, mon, mo, monozyten, monocitos, monociti, "
    "monocyten",
    "Blasts": "blasts, blast, blast cells, blastes, blasten, blastos, blasti, myeloblasts, "
    "myeloblast, myeloblasten, myeloblastes",
    "Promyelocytes": "promyelocytes, promyelocyte, promyelo, promyelos, promyel, promyelozyten, "
    "promielocitos, promielociti, promyelocyten, progranulocytes, promy",
    "Hb": "hb, hgb, haemoglobin, hemoglobin, hamoglobin, haemoglobine, hemoglobine, hemoglobina, "
    "emoglobina, hb concentration, haemoglobin concentration, hemoglobin concentration",
    "MCHC": "mchc, ccmh, chcm, "
    + ", ".join(
        f"mean {cell} {hb} {concentration}"
        for cell in ("corpuscular", "corp", "cell")
        for hb in ("haemoglobin", "hemoglobin", "hgb", "hb")
        for concentration in ("concentration", "conc")
    ),
    "MCV": "mcv, vgm, vcm, mean corpuscular volume, mean corpuscular vol, mean cell volume, "
    "volume globulaire moyen, volumen corpuscular medio",
    "Fibrinogen": "fibrinogen, fibrinogene, fibrinogeno, fibrinogenio, fibrinogeen, fib, fibr, "
    "fbg, fg, fibrinogen activity, fibrinogen concentration, fib c, fibrinogen c",
    "LDH": "ldh, ld, ldh l, ldh p, "
    "lactate dehydrogenase, lactic dehydrogenase, lactic acid dehydrogenase, "
    "lactate deshydrogenase, laktatdehydrogenase, lactatdehydrogenase, lactato deshidrogenasa",
    "PT": "pt, prothrombin time, prothrombin, prothrombin activity, protime, quick, quick wert, "
    "pt quick, quick pt, pt activity, tp, taux de prothrombine, tpz, thromboplastinzeit, "
    "actividad de protrombina, tiempo de protrombina, tempo di protrombina",
    "INR": "inr, pt inr, inr pt, protime inr, international normalised ratio, "
    "international normalized ratio, international standard ratio",
}
_TEST_BY_KEY = {
    heading_key(name): test for test, names in _TESTS.items() for name in names.split(",")
}


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")


_COUNT_WORDS = re.compile(
    _words("abs|absolu[et]?e?|absolutos|count|cnt|ct|num(ber)?").pattern + "|#"
)
_SHARE_WORDS = _words("rel|relati(f|ve?)")
_SHARE_NAMES = re.compile("quick|activi|taux")
_QUALIFIERS = _words(
    # The specimen, LOINC's property, the method, and words that say nothing.
    r"^\W*[bps](?=-)|(platelet poor )?plasma|ppp|serum( or plasma)?|ser/?plas?|blood|bld|whole"
    r"|venous|arterial|capillary|peripheral|pb|edta|citrat(ed?)?|sang|blut"
    r"|(#|mass|moles|enzymatic activity|entitic)[/ ]vol(ume)?|^erythrocyte(?= mean)"
    r"|auto(mated)?|man(ual|uell)?|microscopy|mikroskopisch|diff(erential)?|corrected|poc"
    r"|(n\.? ?|nach |von )?clauss|functional|quant(itative)?|coag(ulation)?|assay|method"
    r"|(lactate to pyruvate|pyruvate to lactate)( reaction)?|ifcc|37 ?°c|calc(ulated)?"
    r"|in|by|level|lvl|test|value|result|total|totaux|totales|gesamt|patient"
    r"|numeration|recuento( de)?"
)
_SECOND_METHODS = _words(
    r"optical|impedance|fluorescen(t|ce)|estimated?|derived|(?<=plt[-_ ])[fio]|(?<=wbc[-_ ])[dn]"
)
_KIND_OF_PROMYELOCYTE = _words(
    r"abn(orm\w+)?|atyp\w*|anorma\w+|(hyper|hypo|micro)granular|leuka?emic|neutrophil(ic)?"
)
_AUTOMATED = _words("auto(mated)?")
_DIFFERENTIAL = ("Neutrophils", "Lymphocytes", "Monocytes")
_OTHER_TESTS = re.compile(
    _words(
        r"ag|antigen|immunologic\w*|degradation|control|ctrl|normal|mix(ing)?|ref(erence)?|range"
        r"|flags?|immature|reticulated|large|giant|clumps?|distribution|antibod\w+|aggregation"
        r"|function|(?<=platelet )(mean )?volume|reactive|variant|(?<!^)atypical|a1c|a2|fetal|free"
        r"|plasma (ha?emoglobin|hg?b)"
        r"|esterase|iso\w+|urine?|ur|ua|csf|bf|fluid|marrow|bm|ascites|pleural|stool|hpf|cd\d+"
    ).pattern
    # Analysers mark what is for research, or only a suspicion: [NEUT#&], @LHD, Blasts?
    + r"|[&@]|(?<=[a-z])\?(?![a-z])|^\[.*\]$"
)
_REFERENCE_RANGE = re.compile(r"[(\[][a-z .:]*[\d.,]+ ?[-–] ?[\d.,]+[)\]]")
_NOT_NEEDED = _words(
    r"rbc|erythro\w+|red|hct|ha?ematocrit|mch|rdw|mpv|pdw|pct|ipf|p-?lcr|eos?|eosino\w+|ba|baso\w*"
    r"|n?rbc|ig|ret|retic\w*|(meta)?myelocytes?|a?ptt|d-?dimers?|crp|sex|gender|weight|height"
)
# NEUTp and NEUTn are a percentage and a number, and PlateletCount is two words.
_RUN_TOGETHER = (
    (re.compile(r"(?<=[A-Z]{2})p\b"), " rel"),
    (re.compile(r"(?<=[A-Z]{2})n\b"), " abs"),
    (re.compile(r"(?<=[a-zA-Z])(?=Abs|Count|Rel|Auto)|(?<=^Abs)(?=[A-Z])"), " "),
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
    "sample no, specimen no, accession no, accession number, auftragsnummer, specimen, sample",
    "material": "specimen type, sample type, specimen source, material, fluid, specimen, sample",
    "collected": "collected at, collected, collection time, collection date, collection datetime, "
    "date collected, sample date, sample time, specimen date, drawn, datetime, timestamp, "
    "charttime, date de prelevement, heure de prelevement, abnahme, "
    "abnahmedatum, abnahmezeit, entnahme, date, time, datum, uhrzeit, heure, fecha",
    "issued": "issued at, issued, reported at, reported, result time, result date, storetime",
    "born": "date of birth, birth date, birth, birthday, dob, born, geburtsdatum, "
    "date de naissance",
    "full_name": "patient name, full name, pt name, patientenname, nom du patient",
    "family_name": "last name, surname, family name, patient last name, nachname, nom",
    "given_name": "first name, forename, given name, patient first name, vorname, prenom",
    "site": "site, hospital, facility, campus, standort, etablissement",
    "ward": "ward, ward name, patient location, nursing unit, care unit, location, station, "
    "unite de soins, department, service",
    "bed": "bed, bed number, bed no, room bed, bett, lit, room",
    "requester": "requester, requestor, requested by, requesting doctor, requesting clinician, "
    "ordered by, ordering provider, ordering physician, ordering doctor, clinician, doctor, "
    "physician, consultant, einsender, prescripteur",
    "call_back": "call back, call back number, call back phone, requester phone, ward phone, "
    "bleep, pager, extension, ruckrufnummer",
    "status": "result status, status",
    "code": "loinc, loinc code, test code, code, item id, test id, component id",
    "test": "analyte, test, test name, component, "
    "component name, parameter, parametre, analyse, analyt, examen, untersuchung, label, "
    "lab name, item, item name, analyte name, investigation",
    "value": "value, result, result value, valuenum, lab result, ord value, wert, messwert, "
    "ergebnis, valeur, resultat",
    "comparator": "comparator, operator",
    "unit": "unit, units, uom, valueuom, result unit, result units, einheit, unite, unites, "
    "reference unit",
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
    second_method: bool = False
    """An estimate, or an analyser's channel or differential, which yields to any other result."""


def spellings(field: str) -> list[str]:
    return FIELDS[field].split(", ")


def is_field(heading: str) -> bool:
    return heading_key(heading) in _FIELD_KEYS


def is_other_test(name: str) -> bool:
    """Whether it is a usual neighbour of our tests, and so not worth naming as unknown."""
    return bool(_NOT_NEEDED.match(name.casefold()))


def is_known_heading(heading: str) -> bool:
    if is_field(heading):
        return True
    named = named_test(heading)
    return named is not None and (not named.unit or bool(conversion(named.test, named.unit)))


@lru_cache(maxsize=4096)
def named_test(name: str) -> NamedTest | None:
    """Read a name such as `Fibrinogen, Functional (mg/dL)`, `PLT_G_L` or `% monocytes`."""
    if len(name) > 120 or is_field(name):
        return None
    for pattern, apart in _RUN_TOGETHER:
        name = pattern.sub(apart, name)
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).casefold().strip()
    text = _REFERENCE_RANGE.sub(" ", text)
    if re.search("prom[yi]", text):
        text = _KIND_OF_PROMYELOCYTE.sub(" ", text)
    if _OTHER_TESTS.search(text):
        return None
    text = re.sub(r"white(\W+blood)?(?=\W+count)", "wbc", text)
    text, second_method = _SECOND_METHODS.subn(" ", text)
    is_automated = bool(_AUTOMATED.search(text))
    text, counted = _COUNT_WORDS.subn(" ", _QUALIFIERS.sub(" ", text))
    text, shared = _SHARE_WORDS.subn(" ", text)
    text = re.sub(r"^\s*(%|percent(?:age)?)(.*)", r"\2 %", text)
    # The longest name wins. It ends with a word, or a known unit follows it directly.
    for end in range(len(text), 0, -1):
        key = heading_key(text[:end])
        if not text[end - 1].isalpha() or (test := _TEST_BY_KEY.get(key)) is None:
            continue
        unit = _unit_after(test, text[end:])
        if not text[end : end + 1].isalpha() or conversion(test, unit):
            is_count = counted or key in ("anc", "alc", "amc")
            is_share = shared or (test == "PT" and _SHARE_NAMES.search(key))
            implies = "%" if is_share else "G/L" if is_count else ""
            yields = bool(second_method) or (is_automated and test in _DIFFERENTIAL)
            return NamedTest(test, unit, implies, yields)
    return None


def _unit_after(test: str, rest: str) -> str:
    """The unit in what follows a name, as in `White cells (WBC), G/L` or `NEUT%(%)`."""
    first = re.match(r"[^\w%]*([a-z][a-z ]*)(\)|$)", rest)
    if first and _TEST_BY_KEY.get(heading_key(first[1])) == test:
        rest = rest[first.end() :]
    unit = re.sub(r"(%|percent)\W*%", "%", rest).strip(" _,.:-()[]\n")
    if re.fullmatch(r"x ?1000", unit):
        return "1000/uL"
    return unit if re.search(r"[\w%]", unit) else ""
