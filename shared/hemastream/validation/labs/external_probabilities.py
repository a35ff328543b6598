"""Probabilities that were computed elsewhere, such as a study's published ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hemastream.arrays import Floats
from hemastream.errors import InputError
from hemastream.labs.classifiers.subtypes import SUBTYPES
from hemastream.labs.intake.vocabulary.spellings import spellings
from hemastream.tables import Table, heading_key, read_table
from hemastream.tables.numbers import MISSING

_HEADINGS = {name: (f"p_{name}", f"prediction_{name}", name) for name in SUBTYPES}
_KNOWN = {heading_key(heading) for headings in _HEADINGS.values() for heading in headings}


def read_probabilities(source: Path | bytes, ids: Sequence[str]) -> Floats:
    """From a table of `id,p_ALL,p_AML,p_APL`: a row for each id, NaN where it has none."""
    table = read_table(source, lambda cell: heading_key(cell) in _KNOWN)
    if table.faults:
        raise InputError(f"In the probabilities: {table.faults[0]}")
    given_ids = table.column(*spellings("patient"))
    columns = [table.column(*headings) for headings in _HEADINGS.values()]
    if given_ids is None or None in columns:
        raise InputError("The probabilities need the columns id, p_ALL, p_AML and p_APL.")
    by_id: dict[str, list[float]] = {}
    for row, (patient, *cells) in enumerate(zip(given_ids, *filter(None, columns), strict=True)):
        if not patient or all(cell.casefold() in MISSING for cell in cells):
            continue
        shares = _shares(cells, table, row)
        if by_id.setdefault(patient, shares) != shares:
            raise InputError(f"The probabilities give '{patient}' twice, with different values.")
    if by_id.keys().isdisjoint(ids):
        raise InputError("None of the patients' ids is among the probabilities.")
    return np.array([by_id.get(patient, [np.nan] * len(SUBTYPES)) for patient in ids])


def _shares(cells: list[str], table: Table, row: int) -> list[float]:
    try:
        # Below one, a comma can only be a decimal mark.
        shares = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        shares = [np.nan]
    if not (min(shares) >= 0 and abs(sum(shares) - 1) <= 0.02):
        raise InputError(
            f"Row {table.row_numbers[row]} of the probabilities has {'; '.join(cells)}: "
            "expected three numbers from 0 to 1 that add up to 1."
        )
    return shares
