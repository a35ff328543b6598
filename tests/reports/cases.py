"""Reports of cases that differ from a composed one in chosen ways."""

from hemastream.flow.report import compose_report
from hemastream_schemas.cases import CaseDiagnosed


def case_of(composed, **changes):
    fields = {name: value for name, value in composed.report if name != "kind"}
    return CaseDiagnosed(**fields | changes)


def recomposed(composed, model, **changes):
    return compose_report(case_of(composed, **changes), model, composed.prepared, composed.screened)


def unscored(composed, status, problem):
    blank = {"model": None, "quality": None, "diagnosis": None, "overview": None}
    return compose_report(
        case_of(composed, status=status, problems=(problem,), **blank), None, None
    )
