"""Decides which case and patient a file belongs to.

Joining two patients' tubes is far worse than failing to join one patient's, so whatever could be
shared by two patients (an instrument's default name, a date, a batch) is no id.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from pydantic import BaseModel, ConfigDict, field_validator

from hemastream.errors import InputError
from hemastream.flow.cases.naming import is_an_id, is_particular, without_tube
from hemastream_schemas.base import Patient, content_id

MAX_ID_CHARACTERS = 200

_BARE_TUBE = re.compile(r"0?\d|[a-z]", re.IGNORECASE)
_DIVA_SPECIMEN = re.compile(r"Specimen_\d{3}")
_LIKE_AN_ID = re.compile(r"\d|^case|^patient", re.IGNORECASE)


class IdentityRules(BaseModel):
    """Where a laboratory keeps its ids. The defaults suit Beckman Coulter and BD software."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    case_keywords: tuple[str, ...] = ("CASE NUMBER", "@SAMPLEID1", "SAMPLE ID", "$SRC", "@BARCODE")
    patient_keywords: tuple[str, ...] = ("PATIENT ID",)
    file_pattern: str = ""
    """Searched for in the file's path, with a group `case` and optionally one named `patient`."""
    patient_authority: str = ""

    @field_validator("file_pattern")
    @classmethod
    def _has_a_case_group(cls, pattern: str) -> str:
        try:
            if pattern and "case" not in re.compile(pattern).groupindex:
                raise ValueError("needs a group named case, as in (?P<case>[0-9]+)")
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}") from error
        return pattern


DEFAULT_RULES = IdentityRules()


@dataclass(frozen=True)
class Identity:
    case_id: str
    patient: Patient | None
    made_up: bool = False
    """Nothing names the case, so the id is one that only this file has."""


def identify(
    keywords: Mapping[str, str], path: PurePath, rules: IdentityRules = DEFAULT_RULES
) -> Identity:
    """`path` is relative to the folder that is watched or scored."""
    patient = _first_id(keywords, rules.patient_keywords)
    if rules.file_pattern:
        found = re.search(rules.file_pattern, path.as_posix())
        if not found or not found["case"]:
            raise InputError(f"The name {path} does not match the pattern {rules.file_pattern}.")
        case_id, patient = found["case"], found.groupdict().get("patient") or patient
    else:
        case_id = _case_id(keywords, path, rules)
    # Tomorrow's file of the same name will be somebody else's.
    unique = () if case_id else (*_without_extension(path).parts, content_id(dict(keywords))[:8])
    return Identity(
        _storable(case_id or "-".join(unique)),
        Patient(id=_storable(patient), authority=rules.patient_authority) if patient else None,
        made_up=not case_id,
    )


def _case_id(keywords: Mapping[str, str], path: PurePath, rules: IdentityRules) -> str:
    """Empty if neither the keywords nor the path name a case."""
    stated = _first_id(keywords, rules.case_keywords)
    *folders, name = _without_extension(path).parts
    sample = without_tube(name)
    # Where the path and the keywords disagree, either may be what tells patients apart.
    if folders and _is_a_tube_of(folders[-1], name):
        if not stated:
            return "-".join(folders)
        return folders[-1] if _mentions(folders[-1], stated) else f"{folders[-1]} ({stated})"
    if stated:
        another = sample not in (name, stated) and _shape(sample) == _shape(stated)
        return f"{sample} ({stated})" if another else stated
    in_own_folder = folders and _DIVA_SPECIMEN.fullmatch(sample) and is_an_id(folders[-1])
    named = _names_a_case(sample) or (name.isdigit() and len(name) == 2)
    if in_own_folder or (named and not names_only_a_tube(path)):
        return "-".join(folders if folders[-1:] == [sample] else [*folders, sample])
    return ""


def _is_a_tube_of(folder: str, name: str) -> bool:
    if _BARE_TUBE.fullmatch(name.removeprefix(f"{folder}_")):
        # `misc/1.fcs` may as well be the first patient of many.
        return bool(_LIKE_AN_ID.search(folder)) and _names_a_case(folder)
    return not without_tube(name) and _names_a_case(folder)


def _names_a_case(name: str) -> bool:
    """An archive may number its cases from 001."""
    return is_particular(name) or (name.isdigit() and len(name) == 3)


def _mentions(text: str, case_id: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(case_id)}(?![^\W_])", text))


def _shape(text: str) -> str:
    return re.sub(r"\d", "0", text)


def _without_extension(path: PurePath) -> PurePath:
    """A FACSCalibur's extension is its running number, which must stay."""
    return path.with_suffix("") if path.suffix.lower() in (".fcs", ".lmd") else path


def _first_id(keywords: Mapping[str, str], wanted: Sequence[str]) -> str:
    # CellQuest numbers its own keywords, as in `&10Patient ID`.
    numbered = {key.lstrip("&0123456789"): text for key, text in keywords.items() if key[:1] == "&"}
    values = (keywords.get(key.upper()) or numbered.get(key.upper(), "") for key in wanted)
    return next((" ".join(value.split()) for value in values if _is_usable(value)), "")


def _is_usable(text: str) -> bool:
    legible = len(text) <= MAX_ID_CHARACTERS and "\N{REPLACEMENT CHARACTER}" not in text
    return legible and is_an_id(text)


def names_only_a_tube(path: PurePath) -> bool:
    """Whether a file's name, such as `tube2.fcs` or `kappa-lambda.fcs`, leaves its case open."""
    name = _without_extension(path).name
    return bool(_BARE_TUBE.fullmatch(name)) or not without_tube(name)


def _storable(text: str) -> str:
    """Printable and of bounded length, and still different from every other id."""
    printable = "".join(character for character in text if character.isprintable())
    if printable == text and len(text) <= MAX_ID_CHARACTERS:
        return text
    return f"{printable[: MAX_ID_CHARACTERS - 9]}-{content_id(ascii(text))[:8]}"
