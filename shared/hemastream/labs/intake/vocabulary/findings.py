"""What a laboratory says in words: Auer rods, no clot, and specimens that it rejected."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from hemastream.labs.intake.vocabulary.loinc import AUER_RODS

ON_OTHER_TUBE = ("LDH", "age")
"""Not measured on the tubes of the counts and clotting tests that they come with."""
CLOTTING_TESTS = ("PT", "INR", "Fibrinogen")

_SNOMED_ANSWERS = {
    **dict.fromkeys(("52101004", "260373001", "10828004"), "present"),
    **dict.fromkeys(("2667000", "260415000", "260385009"), "absent"),
}
_COMMENT_CODES = ("8251-1", "48767-8")

_AUER = re.compile(
    # "Auer" alone is as likely a doctor's name.
    r"\b(?:corps|batonnets?|bastones|cuerpos|corpi|bastoncelli|staafjes) (?:d'|de |di |van )auer\b"
    r"|\bauer(?:'s|sche)?[ -]?(?:rods?|bod(?:y|ies)|stae?b\w*|staaf\w*|stav\w*)\b"
    r"|\bauer(?=[ :(]{0,3}(?:\d?\+(?! ?\d\d)|pos(?:itive?)?\b))"
    r"|\b(?:cellules (?:en|a) )?fagg?ots?(?:[ -]?(?:cells?|zell\w*|cellen))?\b"
)
_SPECIMEN = r"(?:specimen|sample|tube|volume|quantity|blood|probe|material|echantillon|muestra)"
_REJECTED = re.compile(
    r"\b(?:clotted|(?:micro)?clots? (?:present|found|detected|seen|noted"
    r"|in (?:the )?(?:tube|sample|specimen|edta))|contain(?:s|ed) (?:a )?(?:small )?clots?"
    r"|short draw|(?:an)?geronnen"
    r"|gerinnsel|koaguliert|coagul(?:ee?|ad[ao]|at[ao])|gestold|qns|under-?filled|unterfue?llt"
    rf"|{_SPECIMEN} (?:is |was )?(?:rejected|unsuitable|insuff\w+|not sufficient|rechazada|refuse)"
    rf"|(?:insufficient|rejected|unsuitable|zu wenig) {_SPECIMEN}|quantite insuffisante)\b"
    r"(?! for (?!analysis|testing))|^(?:rejected|insufficient|clots?)$"
)
# Serum is made by clotting, and no clotting test is run on it.
_CLOTTING_OF_SERUM = re.compile(
    rf"\bserum(?: {_SPECIMEN})?[ (:-]+(?:(?:from|is|was|has) )?"
    r"(?:clotted|(?:fail\w* to|did not|does not|would not) clot)\b"
    r"|\bclotted (?:blood )?\(?(?:for )?serum\b"
)
_WRONG_PATIENT = re.compile(
    r"\b(?:wrong (?:patient|blood in tube)|wbit|mislabell?ed|falscher patient"
    r"|(?:patienten|proben)verwechslung|mauvais patient|erreur d'identite)\b"
)
_UNCLOTTABLE = re.compile(
    r"\b(?:unclott?able|non-?clott?able|[iu]ncoagula\w+|ungerinnbar|nicht gerinnbar|onstolbaar"
    r"|(?:fail\w* to|did not|does not|would not) clot|no clot form\w+"
    r"|fibrinogen\w* (?:is |was )?(?:undetectable|not detect\w+|unmeasurable|indosable))\b"
)
_NO_ENDPOINT = re.compile(r"\b(?:no (?:clot|coag\w*|end ?point)|keine gerinnung|pas de caillot)\b")
_UNDETECTABLE = re.compile(
    r"\b(?:undetectable|not detect\w+|unmeasurabl[ey]|too low|below (?:the )?\w* ?(?:limit|range)"
    r"|nicht (?:messbar|nachweisbar)|indosable|indetectable)\b"
)

_NO = r"(?:no|not|non|none|nil|never|neither|nor|without|negative|absence|free|lack\w*|devoid"
_NO += r"|kein\w*|nicht|ohne|pas|sans|aucune?|ni|sin|ausencia|senza|assenza|nessun\w?|geen|niet"
_NO += r"|zonder)"
_ABSENT = (
    r"(?:absent\w*|neg|negati\w+|none|nil|nein|keine?|ausentes?|assent[ei]|afwezig|0(?![.,-]?\d)"
    r"|(?:not|non|nicht|niet|no|pas) (?:(?:be|been|se|longer|sicher|\w+ly) ){0,2}"
    r"(?:seen|detect|present|identif|observ|found|apparent|demonstr|a feature"
    r"|noted|evident|appreciated|visib|nachweis|nachgew|gesehen|vorhanden|vus?|retrouv|gezien)\w*"
    r"|(?:no|non|n|false)$)"
)
_PRESENT = re.compile(
    r"\+|\b(?:present\w*|seen|detected|pos|positi\w+|yes|y|true|ja|oui|si|few|rare|occasional|some"
    r"|moderate|many|numerous|noted|observed|identified|found|vorhanden|nachweisbar|vereinzelt"
    r"|aanwezig|[1-9]\d?)\b"
)
_DENIED_BEFORE = re.compile(rf"\b{_NO}\b(?! (?:only|be excluded|exclude))")
_DENIED_AFTER = re.compile(
    r"(?:(?: ?/ ?| (?:and|or|und|oder|et|ou) )[\w' -]{1,30}?)?[\s:=?(-]*"
    rf"(?:(?:are|is|were|was|have|could|can|sind|wurden|sont) )?"
    r"(?:(?:\w+ly )?(?:(?:search|look|check|screen)ed for|sought),? (?:and |but )?(?:were )?)?"
    rf"(?:{_ABSENT}\b(?!.*\b(?:are|is) now (?:seen|present))|(?<=-)ve\b|(?<=\(-)\))"
)
_LIST_DENIED_AFTER = re.compile(
    rf"(?P<others>(?:, [\w' -]{{1,30}}){{1,6}},? (?:and|or) [\w' -]{{1,30}})"
    rf" (?:are|were) {_ABSENT}\b"
)
_SHOWS = r"(?:show|reveal|demonstrat)\w*"
# These negative words describe something else, as in "non-granular blasts showing Auer rods".
_DENIES_ANOTHER_THING = re.compile(
    r"\bnon-\w+|\b(?:mpo|hla-?dr|cd\d+)[ -]negative|\bwithout maturation"
    r"|\bno (?:(?:platelet )?clump\w*|previous (?:film|smear)|result(?! for))"
    r"|\bnot (?:done|performed|tested|processed|run)\b"
    rf"|\b(?:(?:no|without) )?(?:\w+ )?history of [\w -]{{1,60}}? (?={_SHOWS} (?!no))"
)
# What follows a mention in a standing comment, or in a test that has no answer yet.
_SAYS_NOTHING_AFTER = re.compile(
    r"[\w ,]{0,30}\b(?:samples|specimens|tubes) (?:may|can|will|must|should|give|cause|yield)\b"
    r"|[\s:,(-]*(?:if (?:present|seen)|n/a|pending$|not (?:reported|assessed))"
    r"| (?:were |was )?(?:seen|present) at diagnosis(?!.*\b(?:again|now|still|today|persist))"
)
_NOT_A_REPORT = re.compile(
    r"\b(?:if|previous\w*|prior|earlier|history|rule out|r/o|vorherige\w*"
    r"|(?:repeat|recollect\w*|redraw) (?:of|after)|precedent\w*)\b"
    r"|\b(?:look|check|search|examin|screen|review)\w* for (?:\w+ (?:and|or) )?$"
)
_TODAY = re.compile(r"\b(?:now|again|still|today)\b")
_STANDING_LIST = re.compile(r"\bcritical (?:values|results|findings) include\b")
_SENTENCE = re.compile(
    r"[;!\n]|\.(?!\d)|(?<! for )(?<!sought )\bbut\b|\b(?:however|aber|jedoch|mais|pero)\b"
)
_NEW_SUBJECT = re.compile(
    r" - |\b(?:with|(?<!not )contain\w*|mit|avec|con|and(?=.*\bpresent\b)"
    r"|and (?:occasional|rare|few|some|many|multiple|numerous))\b"
)
_NO_CELLS_WITH = re.compile(
    rf"(?<!with )\b{_NO} (?:\w*blast|cell|zell|promyelo)\w* (?:with|contain\w*|mit|avec) $"
)
_LIST_GOES_ON = re.compile(r"\b(?:or|nor|oder|noch|ou|ni)\b")
_LIST_ENDS = re.compile(r"\b(?:seen|present|noted|identified)\b")
_DENIED_LIST = re.compile(r"\b(?:negative for|no evidence of) (?:[\w -]{1,25}, )+(?:and )?$")
_ABOUT_SPECIMEN = re.compile(r"comment|[ck]ommenta|note|remark|bemerk|specimen|sample|probe|qualit")
_WRAPPED_LINE = re.compile(
    r"\n(?=[a-z])(?!auer|fagg?ot)|(?i:(?<=\bno)|(?<=\bor)|(?<=\bof)|(?<=\bnot)|(?<=[,:]))\n"
)
_SHARE_OF_PROMYELOCYTES = re.compile(
    r"(?<![\d.,<>=-])(\d{1,2}(?:[.,]\d)?) ?% "
    r"(?:(?:abnormal|atypi\w+|\w+granular) ){0,2}promyelo[cz]yt"
    r"|\bpromyelo[cz]yt\w*:? \(?(\d{1,2}(?:[.,]\d)?) ?%"
)
# A share that is a threshold, or was counted elsewhere or at another time.
_ANOTHER_SHARE = re.compile(
    r"[<>≤≥]|marrow|moelle|knochenmark|\b(?:bm|than|over|above|least|or more|diagnosis|had|showed"
    r"|last|yesterday|ago|range|normal|(?:19|20)\d\d)\b"
)
_MAX_CLAUSE = 300


def auer_rods(text: str) -> bool | None:
    """Whether Auer rods or faggot cells were seen. None if the text does not say."""
    return _stated(_AUER, _plain(text))


def promyelocyte_share(text: str) -> float | None:
    """The percentage in a comment such as "80% abnormal promyelocytes"."""
    if "%" not in text:
        return None
    shares = [
        float((found[1] or found[2]).replace(",", "."))
        for sentence in _SENTENCE.split(_plain(text))
        if (found := _SHARE_OF_PROMYELOCYTES.search(sentence))
        and not _ANOTHER_SHARE.search(sentence)
        and not _NOT_A_REPORT.search(sentence)
    ]
    return max(shares, default=None)


def is_auer_test(labels: Iterable[str]) -> bool:
    return any(map(_names_auer_rods, labels))


@lru_cache(maxsize=4096)
def _names_auer_rods(label: str) -> bool:
    return label.upper() in (AUER_RODS, "AUER") or bool(_AUER.search(_plain(label)))


def answer(code: str, display: str) -> str:
    """A coded value in words. A code that we know outranks the text beside it."""
    return _SNOMED_ANSWERS.get(code) or display or code


def presence(words: str) -> bool | None:
    """The answer to a test such as "Auer rods", in words, grades or SNOMED CT."""
    text = _plain(_SNOMED_ANSWERS.get(words, words)).strip(" .")
    if (stated := _stated(_AUER, text)) is not None:
        return stated
    if text == "-" or re.match(rf"(?:{_ABSENT}|0[.,]0+)\b", text):
        return False
    if re.search(rf"\b{_NO}\b", text):
        return None
    return True if _PRESENT.search(text) else None


def is_rejection(text: str) -> bool:
    """Whether it says that this specimen was clotted, too small or rejected."""
    return bool(_stated(_REJECTED, _CLOTTING_OF_SERUM.sub("serum", _plain(text))))


def is_wrong_patient(text: str) -> bool:
    return bool(_stated(_WRONG_PATIENT, _plain(text)))


def is_about_specimen(labels: Iterable[str]) -> bool:
    """Whether a test of this code or name is a comment, and not another analysis."""
    return any(text in _COMMENT_CODES or _ABOUT_SPECIMEN.search(text.casefold()) for text in labels)


def is_unclottable(text: str, in_place_of: str = "") -> bool:
    """Whether a clotting test gave no clot. `in_place_of` is the test whose number it replaces.

    Anywhere else, "no clot" means that the tube was checked and is good.
    """
    text = _plain(text)
    return bool(
        _stated(_UNCLOTTABLE, _CLOTTING_OF_SERUM.sub("serum", text))
        or (in_place_of in CLOTTING_TESTS and _NO_ENDPOINT.search(text))
        or (in_place_of == "Fibrinogen" and _UNDETECTABLE.search(text))
    )


def _plain(text: str) -> str:
    text = _WRAPPED_LINE.sub(" ", text)
    text = unicodedata.normalize("NFKD", text.casefold().replace("’", "'"))
    text = re.sub(r"n't\b|(?<=\bcan)not\b", " not", text.replace("w/o ", "without "))
    return re.sub(r"(?:[ \t_]|\.{4,})+", " ", re.sub("[\u0300-\u036f]", "", text))


def _stated(subject: re.Pattern[str], text: str) -> bool | None:
    """True if any mention affirms it, False if all deny it, None if there is no mention."""
    verdict = None
    for sentence in map(str.strip, _SENTENCE.split(text)):
        denied_until = -1
        for mention in subject.finditer(sentence):
            before = sentence[max(mention.start() - _MAX_CLAUSE, 0) : mention.start()]
            after = sentence[mention.end() : mention.end() + _MAX_CLAUSE]
            is_next_in_list = denied_until == len(before.rstrip(", ")) and after[:1] in ("", ",")
            if is_next_in_list or _is_denied(before, after):
                denied_until = mention.end()
                verdict = False
            elif _is_about_this_specimen(before, after):
                return True
    return verdict


def _is_about_this_specimen(before: str, after: str) -> bool:
    """False for a request, a standing comment, or an account of an earlier specimen."""
    if _SAYS_NOTHING_AFTER.match(after) or _STANDING_LIST.search(before):
        return False
    # A bare question asks for a look, whereas "blasts with ?Auer rods" reports a suspicion.
    if before.strip() in ("?", "query") and not _PRESENT.search(after):
        return False
    clause = re.split("[,:]| - ", before)[-1]
    is_compared = "compar" in clause and _TODAY.search(clause + after)
    return bool(is_compared or not _NOT_A_REPORT.search(_DENIES_ANOTHER_THING.sub("", clause)))


def _is_in_list_denied_after(before: str, after: str) -> bool:
    """As in "A, B and C are not seen", unless some part of the list is affirmed."""
    found = _LIST_DENIED_AFTER.match(after)
    if not found or before.rpartition(",")[2].strip():
        return False
    return not _PRESENT.search(before + found["others"])


def _is_denied(before: str, after: str) -> bool:
    if _DENIED_AFTER.match(after):
        return True
    if _NO_CELLS_WITH.search(before) or _is_in_list_denied_after(before, after):
        return True
    starts = [found.end() for found in _NEW_SUBJECT.finditer(before + after)]
    before = before[max((at for at in starts if at <= len(before)), default=0) :]
    if not after and _DENIED_LIST.search(before):
        return True
    clause = before.rpartition(",")[2]
    # "No blasts, promyelocytes or Auer rods" denies them; "no clumps, Auer rods seen" does not.
    if _LIST_GOES_ON.search(clause + _LIST_ENDS.split(after)[0]):
        return bool(_DENIED_BEFORE.search(before))
    return bool(_DENIED_BEFORE.search(_DENIES_ANOTHER_THING.sub("", clause)))


def stated_in(text: str, in_place_of: str = "", *, on_specimen: bool = True) -> dict[str, float]:
    """All that a text states, by quantity. `in_place_of` is the test whose result it stands for."""
    stated = {}
    if (seen := auer_rods(text)) is not None:
        stated["Auer_rods"] = float(seen)
    if share := promyelocyte_share(text):
        stated["Promyelocytes_percent"] = share
    if is_unclottable(text, in_place_of):
        stated["No_clot"] = 1.0
    if on_specimen and in_place_of not in ON_OTHER_TUBE and is_rejection(text):
        stated["Specimen_rejected"] = 1.0
    return stated


def unclear_auer_note(answer: str) -> str:
    return f"Left out Auer rods: '{answer[:40]}' is neither yes nor no."
