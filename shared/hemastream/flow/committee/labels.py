"""How the diagnoses in a manifest become the classes that a model reports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hemastream.errors import InputError

NC = "NC"
CLL_LIKE = "CLL-like"
HCL = "HCL"
OTHER_LYMPHOMAS = ("MCL", "MZL", "LPL", "FL")

_USUAL_NORMALS = {"nc", "normal", "control", "normal control", "healthy"}
_PAPER_CLASSES = {
    **dict.fromkeys(("cll", "mbl", "pl", "cll-like"), CLL_LIKE),
    **{name.casefold(): name for name in (HCL, *OTHER_LYMPHOMAS)},
}


@dataclass(frozen=True)
class Labels:
    classes: tuple[str, ...]
    """The normal class, then the others in alphabetical order."""
    of_cases: tuple[str, ...]
    """The class of each diagnosis given."""

    @property
    def normal(self) -> str:
        return self.classes[0]


def assign_classes(diagnoses: Sequence[str], normal: str | None = None) -> Labels:
    """Letter case and spacing never tell diagnoses apart.

    The paper's lymphomas take the paper's names, and beside any of them the normal class is
    `NC`. Every other diagnosis keeps its most common spelling. Classes map to themselves.
    """
    keys = [_key(diagnosis) for diagnosis in diagnoses]
    if "" in keys:
        raise InputError("Every training case needs a diagnosis, and some have none.")
    spellings: dict[str, str] = {}
    for spelling, _ in Counter(diagnoses).most_common():
        spellings.setdefault(_key(spelling), spelling.strip())

    normal_keys = _USUAL_NORMALS if normal is None else {_key(normal)}
    normals = [key for key in spellings if key in normal_keys]
    if not normals:
        found = ", ".join(sorted(spellings.values())[:20]) or "none"
        raise InputError(
            f"No case is labelled {normal or 'normal'!r}. The diagnoses are: {found}. "
            "Name the healthy one with --normal."
        )
    names = {
        key: _PAPER_CLASSES.get(key, spelling)
        for key, spelling in spellings.items()
        if key not in normals
    }
    if not names:
        raise InputError("Every case is normal: training needs abnormal cases too.")
    paper = any(key in _PAPER_CLASSES for key in names) and _key(NC) not in names
    normal_class = NC if paper else spellings[normals[0]]
    return Labels(
        classes=(normal_class, *sorted(set(names.values()))),
        of_cases=tuple(names.get(key, normal_class) for key in keys),
    )


def class_of(diagnosis: str) -> str:
    """Equal for two diagnoses that training would put in one class."""
    key = _key(diagnosis)
    return NC if key in _USUAL_NORMALS else _PAPER_CLASSES.get(key, key)


def _key(diagnosis: str) -> str:
    return " ".join(diagnosis.split()).casefold()
