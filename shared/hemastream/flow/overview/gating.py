"""Gates one tube, as far as its channels allow."""

import numpy as np

from hemastream.arrays import Mask
from hemastream.flow.overview import parameters
from hemastream.flow.overview.backgrounds import find_background
from hemastream.flow.overview.cleaning import find_dead, find_doublets, is_viability_dye
from hemastream.flow.overview.gated import GatedTube
from hemastream.flow.overview.lymphocytes import find_subsets
from hemastream.flow.overview.regions import find_regions
from hemastream.flow.overview.scaling import scale_tube
from hemastream.flow.preparation.panel import ScaleMode
from hemastream.flow.tube import Tube
from hemastream_schemas.overview import Lineage, TubeOverview


def gate_tube(name: str, tube: Tube, scale: ScaleMode = "auto") -> GatedTube:
    scaled = scale_tube(tube, scale)
    stains = {m: values for m, values in scaled.stains.items() if not is_viability_dye(m)}
    dye = next((values for m, values in scaled.stains.items() if m not in stains), None)
    cells = np.ones(len(scaled.rows), bool)
    enough = len(cells) >= parameters.FEWEST_CELLS

    def remove(unwanted: Mask) -> float:
        share = np.count_nonzero(cells & unwanted) / len(cells)
        cells[:] &= ~unwanted
        return float(share)

    doublets = remove(find_doublets(*scaled.pulse)) if enough and scaled.pulse else None
    dead = remove(find_dead(dye, cells)) if enough and dye is not None else None
    debris, scatter = None, scaled.scatter
    masks: dict[Lineage, Mask] = {}
    lymphocytes, larger = cells, ~cells
    if enough and "CD45" in stains and "SSC" in scatter:
        regions = find_regions(scatter, stains["CD45"], cells)
        debris, scatter = remove(regions.small | regions.cd45_negative), regions.scatter
        lymphocytes = regions.lymphocytes & cells
        larger = cells & ~lymphocytes & (scatter["SSC"] < parameters.LARGE_LYMPHOCYTE_SIDE)
        masks = {
            "granulocytes": regions.granulocytes,
            "monocytes": regions.monocytes,
            "lymphocytes": lymphocytes,
            "blasts": regions.blasts,
        }
    highest = parameters.HIGHEST_BACKGROUND[scaled.source]
    backgrounds = {m: find_background(v, lymphocytes, highest) for m, v in stains.items()}
    if masks:
        subsets = find_subsets(stains, backgrounds, lymphocytes, larger & ~masks["blasts"])
        for subset in subsets.values():
            masks = {k: m | subset if k == "lymphocytes" else m & ~subset for k, m in masks.items()}
        masks |= subsets

    kept = np.flatnonzero(cells)
    masks = {lineage: mask.take(kept) for lineage, mask in masks.items()}
    summary = TubeOverview(
        tube=name,
        events=len(tube.events),
        debris=debris,
        doublets=doublets,
        dead=dead,
        leucocytes=round(len(kept) * len(tube.events) / max(len(cells), 1)),
        lineages={k: np.count_nonzero(mask) / max(len(kept), 1) for k, mask in masks.items()},
    )
    values = {marker: row.take(kept) for marker, row in (scatter | stains).items()}
    return GatedTube(summary, scaled.rows.take(kept), values, backgrounds, masks)
