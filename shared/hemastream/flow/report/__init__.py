"""A case's report.

`staining` and `findings` read the cells, `review_rules` decides who must look, and `wording` and
`overview_wording` make the sentences. `composition` joins these with the `page`, and `exports`
writes the result out.
"""

from hemastream.flow.report.composition import (
    ComposedReport,
    compose_report,
    describe_case,
    report_case,
)
from hemastream.flow.report.exports.fcs import to_fcs
from hemastream.flow.report.exports.fhir import to_fhir
from hemastream.flow.report.exports.files import report_stem, write_exports, write_report
from hemastream.flow.report.page.plots import dot_plot

__all__ = [
    "ComposedReport",
    "compose_report",
    "describe_case",
    "dot_plot",
    "report_case",
    "report_stem",
    "to_fcs",
    "to_fhir",
    "write_exports",
    "write_report",
]
