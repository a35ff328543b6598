"""One simulated case: its tubes, and what its sample really holds."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from hemastream.errors import InputError
from hemastream.flow.simulation.acquisition import Spoil, acquire, as_spoil, daily_gains
from hemastream.flow.simulation.additions import (
    BLASTS,
    DEAD_CELLS,
    STRAY_TUBE,
    T_CLONE,
    Additions,
    added_cells,
    as_additions,
    dead,
    minor_subsets,
)
from hemastream.flow.simulation.antigens import with_further_antigens
from hemastream.flow.simulation.cells import Cells, debris, scaled
from hemastream.flow.simulation.lymphomas import B_CLONE, DIAGNOSES, patient_cells
from hemastream.flow.simulation.panel import Panel
from hemastream.flow.simulation.panels import DEFAULT_PANEL, panel_named
from hemastream.flow.tube import Tube
from hemastream_schemas.overview import Lineage

_USUAL_DEAD = 0.08, 0.25


@dataclass(frozen=True)
class Truth:
    """Shares are of the living leucocytes, before a tube samples them."""

    diagnosis: str
    lineages: Mapping[Lineage, float]
    populations: Mapping[str, float]
    added: Mapping[str, float]
    """By addition, with the member that was drawn in place of a family."""
    dead: float
    """Of all cells."""
    stray_tube: str | None

    @property
    def b_clone(self) -> float:
        return self.populations.get(B_CLONE, 0.0)

    @property
    def t_clone(self) -> float:
        return self.populations.get(T_CLONE, 0.0)

    @property
    def blasts(self) -> float:
        """Leukaemic ones only."""
        return self.populations.get(BLASTS, 0.0)


def simulate_case(
    diagnosis: str,
    seed: int,
    *,
    events: int = 50_000,
    gain_shift: float = 0.0,
    spoil: Spoil | None = None,
    panel: str = DEFAULT_PANEL,
    add: Additions = (),
) -> list[Tube]:
    """A patient's tubes on one of `PANELS`. The same arguments give the same tubes.

    `gain_shift` moves each detector's gain up or down by as much as that fraction, in the same
    direction for every case, as a service visit would. `spoil` does one thing wrong: debris and
    a lack of compensation affect every tube, the others one tube. `add` names any of `ADDITIONS`.
    """
    spoil, layout = as_spoil(spoil) if spoil else None, panel_named(panel)
    if spoil == "wrong_stain":
        _require_several_tubes(layout, spoil)
    rng = _generator(diagnosis, seed)
    cells, truth = _sample(diagnosis, layout, as_additions(add), rng)
    gains = daily_gains(layout, gain_shift, rng)
    spoiled_tube = rng.choice(list(layout.stains))
    junk = rng.uniform(0.35, 0.7) if spoil == "debris" else min(rng.lognormal(-3.7, 0.6), 0.12)
    fragments = debris(junk, rng)
    tubes = []
    for name in layout.stains:
        fault = spoil if name == spoiled_tube or spoil == "no_compensation" else None
        sample = _stranger(layout, rng) if name == truth.stray_tube else cells
        contents = [*scaled(sample, 1 - junk), fragments]
        tubes.append(acquire(layout, name, contents, gains, events, fault, rng))
    return tubes


def truth_of(
    diagnosis: str, seed: int, *, panel: str = DEFAULT_PANEL, add: Additions = ()
) -> Truth:
    """What `simulate_case` puts into the tubes, given the same arguments."""
    return _sample(diagnosis, panel_named(panel), as_additions(add), _generator(diagnosis, seed))[1]


def _generator(diagnosis: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, crc32(diagnosis.encode())])


def _sample(
    diagnosis: str, panel: Panel, add: Mapping[str, float | None], rng: np.random.Generator
) -> tuple[list[Cells], Truth]:
    cells = patient_cells(diagnosis, rng)
    # Generators of their own keep the patient the same, whatever is added.
    for_antigens, for_subsets, for_additions, for_mishaps = rng.spawn(4)
    if panel.minor_subsets:
        cells += minor_subsets(cells, for_subsets)
    added = added_cells(add, for_additions)
    shares = {name: sum(c.share for c in populations) for name, populations in added.items()}
    leucocytes = sum(c.share for c in cells if c.name != "erythroblasts")
    if added:
        cells = scaled(cells, sum(c.share for c in cells) / leucocytes * (1 - sum(shares.values())))
        cells += [population for populations in added.values() for population in populations]
    cells = [with_further_antigens(population, diagnosis, for_antigens) for population in cells]

    stray_tube, dying = None, 0.0
    if STRAY_TUBE in add:
        _require_several_tubes(panel, STRAY_TUBE)
        stray_tube = str(for_mishaps.choice(list(panel.stains)))
    if DEAD_CELLS in add:
        dying = add[DEAD_CELLS] or for_mishaps.uniform(*_USUAL_DEAD)
    truth = Truth(diagnosis, *_shares(cells), shares, dying, stray_tube)
    if dying:
        cells = [*scaled(cells, 1 - dying), *scaled([dead(c) for c in cells], dying)]
    return cells, truth


def _shares(cells: list[Cells]) -> tuple[dict[Lineage, float], dict[str, float]]:
    lineages: dict[Lineage, float] = defaultdict(float, {"blasts": 0.0})
    populations: dict[str, float] = defaultdict(float)
    for population in scaled([c for c in cells if c.name != "erythroblasts"], 1):
        populations[population.name] += float(population.share)
        if population.lineage:
            lineages[population.lineage] += float(population.share)
    lineages["lymphocytes"] = lineages["T"] + lineages["B"] + lineages["NK"]
    return dict(lineages), dict(populations)


def _stranger(panel: Panel, rng: np.random.Generator) -> list[Cells]:
    """Another person of the day's work, who is healthy one time in two."""
    diagnosis = "normal" if rng.random() < 0.5 else str(rng.choice(DIAGNOSES[1:]))
    return _sample(diagnosis, panel, {}, rng)[0]


def _require_several_tubes(panel: Panel, mishap: str) -> None:
    if len(panel.stains) < 2:
        raise InputError(f"{mishap} needs a panel of more than one tube.")
