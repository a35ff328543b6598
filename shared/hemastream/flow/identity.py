"""Decides which case and patient a file belongs to.

Joining two patients' tubes is far worse than failing to join one patient's, so whatever could be
shared by two patients (an instrument's default name, a date, a surname) is no id.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from pydantic import BaseModel, ConfigDict, field_validator

from hemastream.errors import InputError
from hemastream.flow.markers import antigens_in
from hemastream_schemas.base import Patient, content_id

MAX_ID_CHARACTERS = 200

_GENERIC = r"(?:specimen|sample|tube|well|plate|data|experiment|group|patient|test|new|untitled)"
_MATERIAL = r"blood | (?:bone[\W_]*)?marrow | PB | BM | KM | CSF | LN"
_DATE = r"\d{4}[-._]\d\d?[-._]\d\d? | \d\d?[-./]\w{1,3}[-./](?:20)?\d\d"
_FLAGS = re.IGNORECASE | re.VERBOSE
_PLACEHOLDER = re.compile(
    rf"""{_GENERIC}(?:[\W_]*(?:id|name))?[\W_]*\d{{0,3}} | {_DATE}
    | -?\d{{1,3}} | [A-P]\d\d?                    # a daily counter, a well
    | [x\W_]*(?P<digit>\d)(?:[x\W_]|(?P=digit))*  # blanked out, as in XX00-0000
    """,
    _FLAGS,
)
_DEFAULT_NAME = re.compile(
    rf"""(?: {_GENERIC} | {_MATERIAL} | {_DATE}
    | (?:specimen|tube|data|experiment)[\W_]*0\d\d(?:[\W_].*)? )?""",
    _FLAGS,
)
_BATCH_FOLDER = re.compile(
    r"""20\d\d(?:[01]\d[0-3]\d)? | \d\d?
    | (?:batch|run|week|day|plate|rack|carousel|export|fcs|lmd|files?|flow|today)
      s?[\W_]*\d*""",
    _FLAGS,
)
_TUBE_NAME = re.compile(
    r"(?:tube|t|panel)[\W_]*\d{1,3} | tube[\W_]*[a-z] | 0?\d | [a-z] | LST | ALOT"
    r"| B-?CLPD[\W_]*\d? | [BT][\W_]*cells?",
    _FLAGS,
)
_LIKE_AN_ID = re.compile(r"\d | ^case | ^patient", _FLAGS)
_TUBE_SUFFIX = re.compile(r"[\W_]+tube[\W_]*(?:\d{1,3}|[a-z])(?:_\d{3})?$", _FLAGS)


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
    return Identity(
        _storable(case_id),
        Patient(id=_storable(patient), authority=rules.patient_authority) if patient else None,
    )


def _case_id(keywords: Mapping[str, str], path: PurePath, rules: IdentityRules) -> str:
    stated = _first_id(keywords, rules.case_keywords)
    *folders, name = _without_extension(path).parts
    if folders and names_only_a_tube(path) and _names_a_case(folders[-1], name):
        folder = folders[-1]
        if stated and re.search(rf"(?<![^\W_]){re.escape(stated)}(?![^\W_])", folder):
            return folder
        # The folder and the keywords disagree, and either may be what tells patients apart.
        return f"{folder} ({stated})" if stated else "-".join(folders)
    if stated:
        return stated
    sample = _TUBE_SUFFIX.sub("", name)
    if names_only_a_tube(path) or _is_default_name(sample):
        # Tomorrow's file of the same name will be somebody else's.
        return "-".join([*folders, name, content_id(dict(keywords))[:8]])
    return "-".join(folders if folders[-1:] == [sample] else [*folders, sample])


def _without_extension(path: PurePath) -> PurePath:
    """A FACSCalibur's extension is its running number, which must stay."""
    return path.with_suffix("") if path.suffix.lower() in (".fcs", ".lmd") else path


def _first_id(keywords: Mapping[str, str], wanted: Sequence[str]) -> str:
    # CellQuest numbers its own keywords, as in `&10Patient ID`.
    numbered = {key.lstrip("&0123456789"): text for key, text in keywords.items() if key[:1] == "&"}
    values = (keywords.get(key.upper()) or numbered.get(key.upper(), "") for key in wanted)
    return next((" ".join(value.split()) for value in values if _is_an_id(value)), "")


def _is_an_id(text: str) -> bool:
    return (
        len(text) <= MAX_ID_CHARACTERS
        and any(character.isdigit() for character in text)
        and "\N{REPLACEMENT CHARACTER}" not in text
        and not _PLACEHOLDER.fullmatch(text)
        and not _names_only_stains(text)
    )


def _names_only_stains(text: str) -> bool:
    return bool(antigens_in(text)) and not re.search(r"\d{4}", text)


def names_only_a_tube(path: PurePath) -> bool:
    """Whether a file's name, such as `tube2.fcs` or `kappa-lambda.fcs`, leaves its case open."""
    name = _without_extension(path).name
    words = re.split(r"[\W_]+", name)
    return bool(_TUBE_NAME.fullmatch(name)) or all(antigens_in(word) for word in words)


def _names_a_case(folder: str, file: str) -> bool:
    if file.isalnum() and (file.isdigit() or len(file) == 1) and not _LIKE_AN_ID.search(folder):
        return False  # `morning/1.fcs` may as well be the morning's first patient
    return not _BATCH_FOLDER.fullmatch(folder) and not _is_default_name(folder)


def _is_default_name(name: str) -> bool:
    """`Specimen_001` is what BD's software calls everybody; `sample7` was named by a person."""
    return bool(_DEFAULT_NAME.fullmatch(name))


def _storable(text: str) -> str:
    """Printable and of bounded length, and still different from every other id."""
    printable = "".join(character for character in text if character.isprintable())
    if printable == text and len(text) <= MAX_ID_CHARACTERS:
        return text
    return f"{printable[: MAX_ID_CHARACTERS - 9]}-{content_id(ascii(text))[:8]}"
