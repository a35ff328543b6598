"""Tells blood from the other fluids in which cells and LDH are measured."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

Material = Literal["blood", "other_fluid"]

# HL7 tables 0070 and 0487, then SNOMED CT. Blood in a donor's bag (BPU) is not the patient's.
_STANDARD: dict[Material, str] = {
    "blood": "BLD BLDA BLDC BLDV BLDCO WB PLAS PPP PRP SER 119297000 122555007 122554006 "
    "122552005 258580003 119361006 119364003 119362004 445295009",
    "other_fluid": "UR URC URT URNS CSF MAR FLU FLD PLR PRT SNV BAL DIAF AMN STL JNTFLD PCFL PAFL "
    "BPU BBL ASP BIFL CST GAST SMN SPT SAL PUS TISS WND DRN DRNG EXUDTE WASH VITF HYDC "
    "122575003 258450006 119359002 309051001 418564007 119332005 168139001",
}
_BY_CODE = {code: material for material, codes in _STANDARD.items() for code in codes.split()}
_OTHER_FLUID = re.compile(
    r"\b(?:urin|orina|cerebrospinal|spinal|liquor|liquid[eo]|marrow|moelle|knochenmark|pleura"
    r"|ascit|aszit|periton|synovi|pericard|perikard|dialy[sz]at|amnio|stool|semen|sputum)"
    r"|\b(?:aspirates?|drain(?:age)?|effusion|abscess|cyst|wound|washings?|\w+centesis)\b"
    r"|fluid\b|lavage|punktat|urin\b|apheresis (?:product|unit|bag)|platelet concentrate"
    r"|\b(?:csf|lcr|bal)\b|^\W*(?:bma?|bf|joint|\w*apheresis)\W*$",
    re.IGNORECASE,
)
_BLOOD = re.compile(
    r"\b(?<!red )(?<!white )blood\b(?! cell| product|[ -]stained)|blut\b"
    r"|\b(?:sang|sangre|sangue|bloed|plasma|serum|venous|arterial)\b"
    r"|\b(?:line|picc|port|cvc) (?:draw|aspirate)",
    re.IGNORECASE,
)
# A ward, a moment or a drip, which says nothing of what is in the tube.
_CIRCUMSTANCE = re.compile(
    r"marrow (?:transplant|unit|ward|clinic)|\b(?:pre|post|before|after)[ -](?:bone )?marrow"
    r"|\b(?:iv|intravenous|maintenance) fluid"
    r"|\bfluids? (?:(?:is|was|were) )?(?:paused|stopped|held|off|running|infus|bolus|resus)"
    r"|\b(?:pre|post|before|after)[ -](?:fluid|drain|aspirat)",
    re.IGNORECASE,
)
_MARROW = re.compile("marrow|moelle|knochenmark", re.IGNORECASE)
_TISSUE = re.compile(
    r"\b(?:nodes?|tissue|biopsy|trephine|spleen|tonsil|fna|bma?)\b|knoten|ganglion", re.IGNORECASE
)


def material_of(codes: Sequence[str], texts: Sequence[str] = ()) -> Material | None:
    """A standard code decides, then the first words that say. None if nothing does."""
    coded = (_BY_CODE.get(code.upper()) for code in codes)
    return next(filter(None, coded), None) or next(
        filter(None, (_described(text[:200]) for text in (*texts, *codes))), None
    )


@lru_cache(maxsize=1024)
def _described(text: str) -> Material | None:
    if coded := _BY_CODE.get(text.strip().upper()):
        return coded
    text = _CIRCUMSTANCE.sub("", text)
    blood, other = _BLOOD.search(text), _OTHER_FLUID.search(text)
    # What is named first is the specimen, as in "blood, taken after IV fluid".
    if other and (not blood or other.start() < blood.start() or _MARROW.search(text)):
        return "other_fluid"
    return "blood" if blood else None


def is_blood(material: str) -> bool:
    """True unless it names something else, as most feeds use their own codes for blood tubes."""
    return _described(material[:200]) != "other_fluid"


def is_peripheral_blood(
    codes: Sequence[str], names: Sequence[str], test_names: Sequence[str]
) -> bool | None:
    """Stricter than `is_blood`: something must say so, and nothing otherwise. None if unknown."""
    own = [text[:200] for text in (*codes, *names) if text]
    for text in (*own, *(name[:200] for name in test_names)):
        if _described(text) == "other_fluid" or _TISSUE.search(text):
            return False
    return any(_described(text) == "blood" or text.upper() == "PB" for text in own) or None
