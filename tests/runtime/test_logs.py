import pytest

from hemastream.labs.intake.hl7.syntax import split_messages
from hemastream.runtime.process.logs import describe_safely


def test_a_fault_in_a_nested_package_is_placed_at_its_own_line():
    with pytest.raises(TypeError) as raised:
        split_messages("text, where bytes belong")

    line = next(each for each in reversed(raised.traceback) if each.path.name == "syntax.py")
    assert describe_safely(raised.value) == (
        f"TypeError at syntax.py:{line.lineno + 1} in hemastream.labs.intake.hl7.syntax"
    )
