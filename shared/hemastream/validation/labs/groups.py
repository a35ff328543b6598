"""The ways in which patients are divided: by centre, sex, age and any named column."""

from collections.abc import Sequence

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.errors import InputError
from hemastream.labs.classifiers.subtypes import ADULT_AGE
from hemastream.labs.training.archive import CENTRE_HEADINGS
from hemastream.tables import Table, heading_key
from hemastream.validation.categories import NOT_GIVEN, categories

Groups = dict[str, Mask]
"""Each group's members, by its name."""

_SEX_HEADINGS = ("sex", "gender", "sexe", "geschlecht")
_SEXES = {"m": "male", "man": "male", "f": "female", "w": "female", "woman": "female"}
_AGE_BANDS = {
    "children": (0, ADULT_AGE),
    "adults": (ADULT_AGE, np.inf),
    f"{ADULT_AGE} to 39": (ADULT_AGE, 40),
    "40 to 59": (40, 60),
    "60 to 74": (60, 75),
    "75 and over": (75, np.inf),
}
_MOST_GROUPS = 200


def groupings(cells: Table, ages: Floats, named: Sequence[str] = ()) -> dict[str, Groups]:
    found = {}
    if centres := cells.column(*CENTRE_HEADINGS):
        found["centre"] = _by_text(centres, "centre")
    if sexes := cells.column(*_SEX_HEADINGS):
        found["sex"] = _by_text([_SEXES.get(sex.casefold(), sex) for sex in sexes], "sex")
    if not np.isnan(ages).all():
        bands = {name: (ages >= low) & (ages < high) for name, (low, high) in _AGE_BANDS.items()}
        found["age band"] = bands | {NOT_GIVEN: np.isnan(ages)}
    for heading in named:
        column = cells.column(heading)
        if column is None:
            headings = ", ".join(cells.headings)
            raise InputError(f"No column is headed '{heading}'. The headings are: {headings}.")
        if heading_key(heading) not in found:
            found[heading] = _by_text(column, heading)
    return found


def _by_text(column: Sequence[str], heading: str) -> Groups:
    names, codes = categories(column)
    if len(names) > _MOST_GROUPS:
        raise InputError(
            f"Column '{heading}' has {len(names):,} different values: "
            f"patients can be divided into at most {_MOST_GROUPS} groups."
        )
    return {name: codes == code for code, name in enumerate(names)}
