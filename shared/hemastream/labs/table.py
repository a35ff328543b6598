"""Files read for scoring as they stand: a row per patient is a matrix in canonical units."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from hemastream.labs.intake.files import Delivery, open_source, read_cells
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.intake.results.derived import quick_derivations
from hemastream.labs.intake.results.lab_value import within_limits
from hemastream.labs.intake.tables.lab_table import LabTable, as_lab_table
from hemastream.labs.intake.tables.layout import find_layout
from hemastream.labs.intake.tables.rows import row_statuses
from hemastream.labs.intake.vocabulary.site import DEFAULT_SITE, NO_SITES, Site, Sites, site_for
from hemastream.labs.values import INDEX
from hemastream.tables import Table

__all__ = ["LabTable", "read_file", "read_lab_table"]


def read_lab_table(source: Path | bytes, site: Site = DEFAULT_SITE) -> LabTable:
    """Read CSV or xlsx. Bad cells and rows are named in the result and spare the others."""
    return _ready_to_score(read_cells(source, site), site)


def read_file(
    source: Path | bytes, sites: Sites = NO_SITES, *, origin: str = ""
) -> LabTable | Delivery:
    """Any supported file. A table with one row per patient stays a matrix, for speed."""
    arrival = Arrival(datetime.now(UTC))
    opened = open_source(source, sites, arrival, origin)
    if isinstance(opened, Table):
        return _ready_to_score(opened, site_for(sites, origin))
    return Delivery.of(opened, arrival.ledger)


def _ready_to_score(cells: Table, site: Site) -> LabTable:
    """Cancel and calibrate whole columns, as `LabResultBuilder` does for the stream."""
    table = as_lab_table(find_layout(cells, site), site)
    for row, status in enumerate(row_statuses(table.cells, of_results=False)):
        if status == "cancelled":
            # A rejection is often the reason for a cancellation, and must outlive it.
            rejected = table.values[row, INDEX["Specimen_rejected"]]
            table.leave_out(row, "the row is cancelled")
            table.values[row, INDEX["Specimen_rejected"]] = rejected
    for rule in quick_derivations(site.prothrombin):
        (source,) = rule.sources
        quick, measured = table.values[:, INDEX[rule.quantity]], table.values[:, INDEX[source]]
        wanted = np.isnan(quick) & within_limits(source, measured)
        quick[wanted] = rule.compute(measured[wanted])
        table.converted.update(dict.fromkeys(np.flatnonzero(wanted).tolist(), rule.note))
    return table
