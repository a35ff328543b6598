"""The subtype that each row of a table is diagnosed with."""

import numpy as np
from numpy.typing import NDArray

from hemastream.errors import InputError
from hemastream.labs.classifiers.subtypes import SUBTYPES
from hemastream.labs.table import LabTable
from hemastream.tables import heading_key

_SPELLINGS = {
    "ALL": ("B-ALL", "T-ALL", "LAL", "acute lymphoblastic leukaemia"),
    "AML": ("LAM", "acute myeloid leukaemia"),
    "APL": ("APML", "AML-M3", "M3", "LAP", "acute promyelocytic leukaemia"),
}
_CODES = {
    heading_key(spelling): code
    for code, name in enumerate(SUBTYPES)
    for british in (name, *_SPELLINGS[name])
    for spelling in (british, british.replace("aem", "em"))
}


def written_diagnoses(table: LabTable) -> list[str]:
    written = table.cells.column("diagnosis", "class", "label", "subtype")
    if written is None:
        raise InputError(f"The table needs a `diagnosis` column with {', '.join(SUBTYPES)}.")
    return written


def read_subtypes(table: LabTable) -> NDArray[np.intp]:
    """Positions in `SUBTYPES`, and -1 for any other diagnosis."""
    written = written_diagnoses(table)
    codes = {text: _CODES.get(heading_key(text), -1) for text in set(written)}
    return np.array([codes[text] for text in written], int)
