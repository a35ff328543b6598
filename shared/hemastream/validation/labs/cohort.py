"""Who is evaluated, who is left out and why, and the groups that they are divided into."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.errors import InputError
from hemastream.labs.classifiers.subtypes import ADULT_AGE, APL
from hemastream.labs.model import LabModel
from hemastream.labs.scores import Scores
from hemastream.labs.table import LabTable
from hemastream.labs.training.archive import (
    CENTRE_HEADINGS,
    exclude,
    read_centres,
    read_subtypes,
    repeated_ids,
)
from hemastream.labs.values import INDEX
from hemastream.tables import Table, heading_key
from hemastream.validation.categories import NOT_GIVEN, categories
from hemastream.validation.metrics import FEWEST_IN_CLASS

STUDY_VALUES = (
    "age",
    "WBC_G_L",
    "Monocytes_G_L",
    "Lymphocytes_G_L",
    "Platelets_G_L",
    "MCV_fL",
    "MCHC_g_L",
    "LDH_UI_L",
    "Fibrinogen_g_L",
    "PT_percent",
)
"""What the study collected, and so what its rule on missing values counts."""
MAX_MISSING = 0.2
FEWEST_TO_BOOTSTRAP = 30
_RARELY = 0.1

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


@dataclass(frozen=True)
class LabCohort:
    """Every array has a row for each row of the table, whether it is evaluated or not."""

    table: LabTable
    scores: Scores
    probabilities: Floats
    outlier: Mask
    truth: Integers
    """The position in `SUBTYPES`, or -1."""
    groupings: dict[str, Groups]
    centres: Groups
    exclusions: dict[str, Mask]
    """By reason. A row is counted under the first that applies."""
    diagnosed: Mask
    """Each patient with one of the subtypes, once. The service would see them all."""
    included: Mask
    unmeasured: dict[str, list[str]]
    """By centre: the values that it does not measure."""

    @cached_property
    def called(self) -> Integers:
        return np.asarray(self.probabilities.argmax(axis=1))

    @cached_property
    def has_apl(self) -> Mask:
        return np.asarray(self.diagnosed & (self.truth == APL))

    def evaluated(self, groups: Groups) -> Groups:
        """Only the members who are evaluated, and only the groups that have any."""
        kept = {name: members & self.included for name, members in groups.items()}
        return {name: members for name, members in kept.items() if members.any()}


def assemble(
    table: LabTable,
    model: LabModel,
    external: Floats | None = None,
    by: Sequence[str] = (),
    max_missing: float = MAX_MISSING,
) -> LabCohort:
    scores = model.score(table.values)
    probabilities, outlier = scores.probabilities, scores.outlier
    if external is not None:
        probabilities = external.astype(float)
        outlier = model.parts.gate.outliers(scores.values, probabilities)

    truth = read_subtypes(table)
    divisions = _groupings(table.cells, scores.values[:, INDEX["age"]], by)
    centres = divisions.get("centre", {"this cohort": np.ones(len(table), bool)})
    missing, unmeasured = _missing_share(scores.values, centres)
    repeated = repeated_ids(table.ids, read_centres(table), truth >= 0)
    unscored = "too few values to score" if external is None else "no probabilities given"
    rules = {
        "no diagnosis of ALL, AML or APL": truth < 0,
        "same id as an earlier row": repeated,
        unscored: np.isnan(probabilities.sum(axis=1)),
        f"more than {max_missing:.0%} of values missing": missing > max_missing,
    }
    included, exclusions = exclude(rules)
    return LabCohort(
        table=table,
        scores=scores,
        probabilities=probabilities,
        outlier=outlier,
        truth=truth,
        groupings=divisions,
        centres=centres,
        exclusions=exclusions,
        diagnosed=(truth >= 0) & ~repeated,
        included=included,
        unmeasured=unmeasured,
    )


def _missing_share(values: Floats, centres: Groups) -> tuple[Floats, dict[str, list[str]]]:
    """As in the study, a test that a centre does not run is not held against its patients."""
    missing = np.isnan(values[:, [INDEX[name] for name in STUDY_VALUES]])
    nowhere = missing.mean(axis=0) > 1 - _RARELY
    unmeasured = {}
    for centre, members in centres.items():
        large = members.sum() >= FEWEST_IN_CLASS
        absent = missing[members].mean(axis=0) > 1 - _RARELY if large else nowhere
        if absent.any():
            unmeasured[centre] = [STUDY_VALUES[column] for column in np.flatnonzero(absent)]
            missing[np.ix_(members, absent)] = False
    return missing.mean(axis=1), unmeasured


def _groupings(cells: Table, ages: Floats, named: Sequence[str]) -> dict[str, Groups]:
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
