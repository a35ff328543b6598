"""The diagnoses from which a reviewer chooses."""

from collections.abc import Iterable

from hemastream.flow.committee.labels import NC, class_of
from hemastream.flow.report.wording import entity
from hemastream.presentation.text import capitalised
from hemastream_schemas.reports import Report

# By label, which is what a manifest and a model use. The paper's classes come first.
_NAMES = {
    NC: "normal, no abnormal population",
    "CLL": "chronic lymphocytic leukaemia",
    "MBL": "monoclonal B-cell lymphocytosis",
    "PL": "prolymphocytic leukaemia",
    **{label: entity(label) for label in ("MCL", "FL", "MZL", "LPL", "HCL")},
    "DLBCL": "diffuse large B-cell lymphoma",
    "BL": "Burkitt lymphoma",
    "B-NHL": "mature B-cell neoplasm, not further classified",
    "T-NHL": "mature T-cell neoplasm, not further classified",
    "T-LGL": "T-cell large granular lymphocytic leukaemia",
    "B-ALL": "B-lymphoblastic leukaemia",
    "T-ALL": "T-lymphoblastic leukaemia",
    "AML": "acute myeloid leukaemia",
    "APL": "acute promyelocytic leukaemia",
}


def spelt_out(label: str) -> str:
    """Such as `Follicular lymphoma (FL)`. A laboratory's own label stays as it is."""
    name = _NAMES.get(label, entity(label))
    if name == label:
        return label
    return capitalised(name if label in name else f"{name} ({label})")


def choices(report: Report, local: Iterable[str] = ()) -> dict[str, str]:
    """Names by label: the usual ones, the model's classes, the overview's and the `local` ones."""
    reading = report.unreviewed()
    classes = list(reading.diagnosis.probabilities) if reading.diagnosis else []
    candidates = [each.label for each in reading.overview.differential] if reading.overview else []
    normal = next((each for each in classes if class_of(each) == NC), NC)
    usual = [normal if label == NC else label for label in _NAMES]
    return {label: spelt_out(label) for label in (*usual, *classes, *candidates, *local)}
