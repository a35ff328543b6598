import pytest
from markdown_it import MarkdownIt

from hemastream.presentation.text import (
    in_words,
    markdown_table,
    percent,
    probability,
    whole_percent,
)


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (1e-6, "<0.01%"), (0.002, "0.2%"), (0.999, ">99%"), (1, "100%")]
)
def test_rounding_never_turns_some_into_none_or_all(share, text):
    assert percent(share) == text


def test_a_count_may_be_all_or_none_but_a_model_is_never_certain():
    shares = (0, 0.004, 0.5, 0.996, 1)
    assert list(map(whole_percent, shares)) == ["0%", "<1%", "50%", ">99%", "100%"]
    assert list(map(probability, shares)) == ["<1%", "<1%", "50%", ">99%", ">99%"]


def test_a_list_reads_as_a_sentence():
    assert [in_words("abc"[:count]) for count in range(4)] == ["", "a", "a and b", "a, b and c"]


def test_a_cell_of_a_markdown_table_stays_one_cell_of_text():
    table = markdown_table(["Centre"], [["a|*b*\n<i>[c](d)"]])
    assert "<td>a|*b* &lt;i&gt;[c](d)</td>" in MarkdownIt().enable("table").render(table)
