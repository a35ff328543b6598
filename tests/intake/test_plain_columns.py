import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hemastream.labs.intake.tables.columns import read_column
from hemastream.labs.intake.vocabulary.site import DEFAULT_SITE
from hemastream.labs.intake.vocabulary.spellings import NamedTest

ODD = ("", "", "NA", "null", "true", "[1]", "1,2", "007", ".5", "5.", "1.2.3", "1\x002", "9" * 30)
CELLS = st.sampled_from(ODD) | st.from_regex(r"[0-9]{1,4}(\.[0-9]{4,17})?", fullmatch=True)


def values(cells):
    return read_column("WBC", NamedTest("WBC", "G/L"), cells, ".", DEFAULT_SITE).values


@given(st.lists(CELLS, min_size=1, max_size=6))
def test_a_block_of_cells_reads_as_it_does_one_by_one_beside_a_word(cells):
    np.testing.assert_array_equal(values(cells), values([*cells, "clotted"])[:-1])
