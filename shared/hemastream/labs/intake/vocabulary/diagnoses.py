"""The codes of acute leukaemias, and the words that put one in doubt.

A known leukaemia silences pages, so whatever is uncertain does not count. That includes "acute
leukaemia, type unspecified" (C95.0, 208.0, 91855006), the code of one that may yet prove to be APL.
"""

import re
from collections.abc import Iterable
from typing import Literal

from hemastream_schemas.patients import CodedDiagnosis, Leukaemia

Standing = Literal["established", "unproven", "withdrawn"]

_APL = ("C924", "110004001")
_LAST_DIGIT_IN_REMISSION = "1"
_CODES = {
    # Germany adds G for a certain diagnosis, and other letters for the rest.
    re.compile(r"i10.*|.*icd.?10.*|.*cim.?10.*|.*\.6\.(3|90)"): re.compile(
        r"(C910|C92[04568A]|C930|C94[02])([012]?)G?"
    ),
    re.compile(r"i9.*|.*icd.?9.*|.*\.6\.(42|103)"): re.compile(r"(20[4-7]0|2072)([012]?)"),
    # Acute lymphoid, acute myeloid and acute promyelocytic leukaemia.
    re.compile(r"sct|snm.*|.*snomed.*|.*\.6\.96"): re.compile(r"(91857003|91861009|110004001)()"),
}
"""For the names and OIDs of ICD-10, ICD-9 and SNOMED CT: the codes, without their points."""
_UNPROVEN = re.compile(
    r"(?i)\?|\b(suspect|suspicio|possib|probab|presum|likely|query|question|provisional|working"
    r"|unconfirmed|differential|rule[ds]?.out|r/o\b|exclu|screening|family|fhx?\b|history|h/o\b"
    r"|hx\b|verdacht|v\. ?a\.|ausschluss|z\. ?n\.|sospe)"
)
_REMISSION = re.compile(r"(?i)\b(in|en) (\w+ )?r[eé]mission")
_NO_REMISSION = re.compile(r"(?i)\bnot in\b")
_MAX_WORDS_CHARS = 1_000


def coded_diagnosis(
    codings: Iterable[tuple[str, str]], words: str, standing: Standing
) -> CodedDiagnosis | None:
    """The acute leukaemia in one entry, given as pairs of code and system, if it is to be known."""
    found = [each for code, system in codings if (each := _leukaemia(code, system))]
    words = words[:_MAX_WORDS_CHARS]
    if not found:
        return None
    in_remission = _REMISSION.search(words) and not _NO_REMISSION.search(words)
    is_over = standing == "withdrawn" or in_remission or not all(each.active for each in found)
    if not is_over and (standing == "unproven" or _UNPROVEN.search(words)):
        return None
    # ICD-9 has no code of its own for APL, so another coding may be the more exact.
    exact = min(found, key=lambda each: each.leukaemia != "apl")
    return exact.model_copy(update={"active": not is_over})


def _leukaemia(code: str, system: str) -> CodedDiagnosis | None:
    """Without a system, a bare number could be anybody's local code."""
    code, system = code[:20], system[:200].casefold()
    if not system and code.isdigit():
        return None
    for systems, codes in _CODES.items():
        match = codes.fullmatch(re.sub(r"[.\s]", "", code).upper())
        if match and (not system or systems.fullmatch(system)):
            leukaemia: Leukaemia = "apl" if match[1] in _APL else "other_leukaemia"
            active = match[2] != _LAST_DIGIT_IN_REMISSION
            return CodedDiagnosis(leukaemia=leukaemia, code=code, active=active)
    return None
