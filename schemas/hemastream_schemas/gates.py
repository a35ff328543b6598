"""Gates that a reviewer draws, and what was measured in them."""

from typing import Annotated

from pydantic import Field, StringConstraints

from hemastream_schemas.base import Record
from hemastream_schemas.overview import Expression, Lineage, Restriction

MOST_GATES = 6
MOST_POLYGONS = 4
MOST_VERTICES = 40
"""Together these keep a review well within the console's limit on a request."""

_Label = Annotated[str, StringConstraints(min_length=1, max_length=100)]
_Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]


class Polygon(Record):
    """On the overview's scales: stains in decades, and scatter relative to the lymphocytes'."""

    x: _Label
    y: _Label
    vertices: tuple[tuple[_Coordinate, _Coordinate], ...] = Field(
        min_length=3, max_length=MOST_VERTICES
    )


class Gate(Record):
    """The leucocytes of one tube that lie in every one of the polygons."""

    name: Annotated[
        str,
        StringConstraints(
            strip_whitespace=True, min_length=1, max_length=60, pattern=r"^[^\x00-\x1f\x7f]*$"
        ),
    ]
    tube_id: _Label
    """It follows from the tube's content, so a gate never passes to a tube that was run again."""
    within: Lineage | None = None
    """Only cells of this lineage count."""
    polygons: tuple[Polygon, ...] = Field(min_length=1, max_length=MOST_POLYGONS)


class GatedChains(Record):
    """Surface light chains of the B cells in a gate. Shares are 0-1."""

    b_cells: int
    kappa_share: float
    lambda_share: float
    restriction: Restriction | None
    """None if the ratio is skewed, but no more than chance allows in so few cells."""
    restricted_subset: bool = False
    """Some of them belong to a clone, which the ratio of them all may hide."""


class DrawnGate(Gate):
    """A gate as it was measured from the tube's events."""

    tube: str
    """The tube's name in the report."""
    as_stored: bool = False
    """The tube's values were taken as already compensated and on a display scale."""
    events: int
    leucocytes: int
    share: float
    """Of the leucocytes."""
    lineages: dict[Lineage, float] = Field(default_factory=dict)
    """Shares of the gate. Lymphocytes are only those that are not known as T, B or NK cells."""
    phenotype: tuple[Expression, ...] = ()
    """Empty if the gate holds too few cells to describe."""
    light_chains: GatedChains | None = None
