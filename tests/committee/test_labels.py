import pytest

from hemastream.errors import InputError
from hemastream.flow.committee.labels import assign_classes


def test_the_papers_labels_give_its_classes_however_they_are_typed():
    labels = assign_classes(["Normal", "cll", "MBL ", "PL", "hcl", "DLBCL", "nc"])
    assert labels.of_cases == ("NC", "CLL-like", "CLL-like", "CLL-like", "HCL", "DLBCL", "NC")
    assert labels.classes == ("NC", "CLL-like", "DLBCL", "HCL")
    assert assign_classes(labels.of_cases) == labels


def test_other_labels_keep_their_commonest_spelling():
    labels = assign_classes(["aml", "AML", "AML", "reactive"], normal="Reactive")
    assert labels.of_cases == ("AML", "AML", "AML", "reactive")
    assert labels.normal == "reactive"


@pytest.mark.parametrize(
    ("diagnoses", "cause"),
    [(["gesund", "CLL"], "CLL, gesund.*--normal"), (["normal"], "abnormal"), (["NC", ""], "none")],
)
def test_unusable_labels_are_refused_with_the_cause(diagnoses, cause):
    with pytest.raises(InputError, match=cause):
        assign_classes(diagnoses)
