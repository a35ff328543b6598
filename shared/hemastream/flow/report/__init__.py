"""A case's report: its findings, a self-contained page, and exports to other systems."""

from hemastream.flow.report.composition import ComposedReport, compose_report, report_case
from hemastream.flow.report.fhir import to_fhir
from hemastream.flow.report.files import report_stem, write_exports, write_report
from hemastream.flow.report.plots import dot_plot
from hemastream.flow.report.population_channel import to_fcs

__all__ = [
    "ComposedReport",
    "compose_report",
    "dot_plot",
    "report_case",
    "report_stem",
    "to_fcs",
    "to_fhir",
    "write_exports",
    "write_report",
]
