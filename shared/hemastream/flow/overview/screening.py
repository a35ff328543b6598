"""Puts a case's gated tubes and their findings together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hemastream.flow.overview import b_cells, blasts, t_cells
from hemastream.flow.overview.agreement import case_lineages, find_disagreements
from hemastream.flow.overview.gated import Finding, GatedTube
from hemastream.flow.overview.gating import gate_tube
from hemastream.flow.preparation.panel import ScaleMode
from hemastream.flow.tube import Tube
from hemastream_schemas.overview import Overview

_FEWEST_FOR_A_RATIO = 20
_OFTEN_LOST_BY_T_CELLS = ("CD3", "CD5", "CD7")


@dataclass(frozen=True)
class ScreenedCase:
    overview: Overview
    tubes: Mapping[str, GatedTube]
    findings: tuple[Finding, ...]
    """The overview's findings, in its order, with their cells."""


def screen_case(tubes: Mapping[str, Tube], scale: ScaleMode = "auto") -> ScreenedCase:
    gated = [gate_tube(name, tube, scale) for name, tube in tubes.items()]
    b_search, blast_search = b_cells.find(gated), blasts.find(gated)
    searches = [b_search, t_cells.find(gated), blast_search]
    findings = sorted(
        (finding for search in searches for finding in search.findings),
        key=lambda finding: -finding.population.share,
    )
    overview = Overview(
        tubes=tuple(tube.summary for tube in gated),
        lineages=case_lineages(gated),
        disagreements=find_disagreements(gated),
        cd4_to_cd8=_cd4_to_cd8(gated),
        kappa_to_lambda=b_search.kappa_to_lambda,
        differential=b_search.differential,
        findings=tuple(finding.population for finding in findings),
        detection_limits={k: v for search in searches for k, v in search.detection_limits.items()},
        unstained_t_antigens=tuple(
            m for m in _OFTEN_LOST_BY_T_CELLS if not any(tube.channel(m, "T") for tube in gated)
        ),
        granular_blasts_unseen=blast_search.granular_unseen,
        haematogones=blast_search.haematogones,
    )
    return ScreenedCase(overview, {tube.name: tube for tube in gated}, tuple(findings))


def _cd4_to_cd8(tubes: Sequence[GatedTube]) -> float | None:
    for tube in tubes:
        cd4, cd8 = tube.channel("CD4", "T"), tube.channel("CD8", "T")
        if cd4 and cd8 and "T" in tube.masks:
            has_cd4, has_cd8 = tube.positive(cd4), tube.positive(cd8)
            helper = np.count_nonzero(tube.masks["T"] & has_cd4 & ~has_cd8)
            cytotoxic = np.count_nonzero(tube.masks["T"] & has_cd8 & ~has_cd4)
            if cytotoxic and helper + cytotoxic >= _FEWEST_FOR_A_RATIO:
                return float(helper / cytotoxic)
    return None
