"""Gates one tube, as far as its channels allow."""

import numpy as np

from hemastream.arrays import Mask
from hemastream.flow.overview import parameters
from hemastream.flow.overview.backgrounds import find_backgrounds
from hemastream.flow.overview.cleaning import find_dead, find_doublets, is_viability_dye
from hemastream.flow.overview.gated import GatedTube
from hemastream.flow.overview.lineages import find_lineages
from hemastream.flow.overview.regions import find_regions
from hemastream.flow.overview.scaling import scale_tube
from hemastream.flow.preparation.panel import ScaleMode
from hemastream.flow.tube import Tube
from hemastream_schemas.overview import TubeOverview


def gate_tube(
    name: str, tube: Tube, scale: ScaleMode = "auto", most_events: int = parameters.MOST_EVENTS
) -> GatedTube:
    scaled = scale_tube(tube, scale, most_events)
    sampled = len(scaled.rows)
    if sampled < parameters.FEWEST_CELLS:
        return _ungated(name, tube)
    stains = {m: values for m, values in scaled.stains.items() if not is_viability_dye(m)}
    dye = next((values for m, values in scaled.stains.items() if m not in stains), None)

    cells = np.ones(sampled, bool)
    doublets = find_doublets(*scaled.pulse) if scaled.pulse else None
    cells = _without(cells, doublets)
    dead = None if dye is None else cells & find_dead(dye, cells)
    cells = _without(cells, dead)
    if np.count_nonzero(cells) < parameters.FEWEST_CELLS:
        return _ungated(name, tube)

    regions = find_regions(scaled.scatter, stains.get("CD45"), cells)
    backgrounds = find_backgrounds(stains, regions.lymphoid, scaled.source)
    masks = find_lineages(stains, backgrounds, regions)
    debris = regions.debris
    if debris is not None and "blasts" in masks:
        debris = debris & ~(masks["blasts"] | masks["lymphocytes"])
    kept = np.flatnonzero(_without(cells, debris))
    if len(kept) < parameters.FEWEST_CELLS:
        return _ungated(name, tube)

    masks = {lineage: mask.take(kept) for lineage, mask in masks.items()}
    summary = TubeOverview(
        tube=name,
        events=len(tube.events),
        debris=None if debris is None else _share(debris),
        doublets=None if doublets is None else _share(doublets),
        dead=None if dead is None else _share(dead),
        leucocytes=round(len(kept) * len(tube.events) / sampled),
        as_stored=scaled.source == "stored",
        lineages={lineage: _share(mask) for lineage, mask in masks.items()},
    )
    if masks:
        masks.setdefault("lymphocytes", regions.lymphoid.take(kept))
    values = {marker: row.take(kept) for marker, row in {**regions.scatter, **stains}.items()}
    region = regions.lineages["monocytes"].take(kept) if "monocytes" in masks else None
    return GatedTube(summary, scaled.rows.take(kept), values, backgrounds, masks, region)


def _without(cells: Mask, unwanted: Mask | None) -> Mask:
    return cells if unwanted is None else cells & ~unwanted


def _share(mask: Mask) -> float:
    return int(np.count_nonzero(mask)) / len(mask)


def _ungated(name: str, tube: Tube) -> GatedTube:
    summary = TubeOverview(
        tube=name,
        events=len(tube.events),
        debris=None,
        doublets=None,
        dead=None,
        leucocytes=0,
        lineages={},
    )
    return GatedTube(summary, np.zeros(0, int), {}, {}, {})
