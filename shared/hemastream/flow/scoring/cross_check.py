"""Holds the committee's diagnosis against the overview, which also sees what was never taught."""

import re
from collections.abc import Iterator
from typing import Literal

from hemastream.flow.overview.differential import LABELS
from hemastream.presentation.text import in_words, percent
from hemastream_schemas.cases import JoinedCase
from hemastream_schemas.diagnoses import Diagnosis
from hemastream_schemas.overview import (
    AbnormalPopulation,
    Disagreement,
    FindingKind,
    Lineage,
    TubeOverview,
)

Cells = Literal["B", "T", "blasts"]

FEWEST_LEUCOCYTES = 500
"""Judged: with fewer in a tube, even a clone of 4% lacks the 20 cells that make a population."""
_STAINS_THAT_EXCLUDE = 2
"""Judged: one stain against a lymphoma is common among its own cases."""

CELLS_OF: dict[FindingKind, Cells] = {
    "light_chain_restriction": "B",
    "aberrant_b": "B",
    "aberrant_t": "T",
    "excess_blasts": "blasts",
}
_EXPLAINED_BY: tuple[tuple[str, set[Cells]], ...] = (
    (r"(NOT?|NON) .*", {"B"}),
    (r"T ?(ALL|LBL)|ETP|T (CELL )?(ACUTE )?LYMPHOBLASTIC", {"blasts", "T"}),
    (r"(B|BCP)? ?(ALL|LBL)|LYMPHOBLASTIC", {"blasts", "B"}),
    (r"AML|APL|APML|MPAL|MDS|BPDCN|BLASTS?|ACUTE .*LEUKA?EMIA", {"blasts"}),
    (r"T ?(CELL|NHL|PLL|LGLL?|LPD|CLPD)|LGLL?|[PC]TCL|ATLL|AITL|ALCL|S[EÉ]ZARY|MYCOSIS", {"T"}),
)
"""The cells that a trained class accounts for, by the words of its label. The first match counts.

Any other disease accounts for B cells alone, so an unknown spelling costs a review at worst.
"""
_NAMES: dict[FindingKind, str] = {
    "light_chain_restriction": "light-chain-restricted B cells",
    "aberrant_b": "aberrant B cells",
    "aberrant_t": "aberrant T cells",
    "excess_blasts": "excess blasts",
}


def explained_by(label: str) -> set[Cells]:
    words = " ".join(re.findall(r"[^\W_]+", label.upper()))
    matching = (cells for names, cells in _EXPLAINED_BY if re.search(rf"\b({names})\b", words))
    return next(matching, {"B"})


def unexplained_findings(case: JoinedCase, diagnosis: Diagnosis | None) -> list[AbnormalPopulation]:
    """Without a diagnosis, that is all of them."""
    explained = explained_by(diagnosis.label) if diagnosis and not diagnosis.normal else set()
    findings = case.overview.findings if case.overview else ()
    return [finding for finding in findings if CELLS_OF[finding.kind] not in explained]


def tubes_disagree(case: JoinedCase) -> bool:
    return bool(case.overview and case.overview.disagreements)


def sparse_tubes(case: JoinedCase) -> list[TubeOverview]:
    """Those in which the overview had too few cells to exclude anything, or could place no gate."""
    tubes = case.overview.tubes if case.overview else ()
    return [tube for tube in tubes if tube.leucocytes < FEWEST_LEUCOCYTES]


def cross_checked(diagnosis: Diagnosis, case: JoinedCase) -> Diagnosis:
    """The label stays. It is `challenging` if the overview speaks against it.

    It is at most `probable` if the overview only found a second disease, cannot exclude an
    untrained one, or could not look.
    """
    unexplained = unexplained_findings(case, diagnosis)
    likelier, possible = _untrained_rivals(case, diagnosis)
    doubts = [
        f"The overview found {named(finding)}, which the committee’s result does not explain."
        for finding in unexplained
    ]
    doubts += [
        f"The phenotype {verb} {' or '.join(rivals)}, which the model was not trained on."
        for verb, rivals in (("better fits", likelier), ("does not exclude", possible))
        if rivals
    ]
    doubts += overview_doubts(case)
    if not doubts:
        return diagnosis
    contradicted = tubes_disagree(case) or likelier or (diagnosis.normal and bool(unexplained))
    trust = "challenging" if contradicted or diagnosis.trust == "challenging" else "probable"
    return diagnosis.model_copy(update={"trust": trust, "doubts": (*doubts, *diagnosis.doubts)})


def _untrained_rivals(case: JoinedCase, diagnosis: Diagnosis) -> tuple[list[str], list[str]]:
    """Lymphomas without a class: those that fit better than the label, and those that still fit.

    A committee must choose among its classes, and can be sure of the nearest one.
    """
    if case.overview is None or diagnosis.label not in LABELS:
        return [], []
    likelier: list[str] = []
    possible: list[str] = []
    below_label = False
    for candidate in case.overview.differential:
        below_label |= candidate.label == diagnosis.label
        if candidate.label in diagnosis.probabilities:
            continue
        if not below_label:
            likelier.append(candidate.label)
        elif len(candidate.spoken_against_by) < _STAINS_THAT_EXCLUDE:
            possible.append(candidate.label)
    return likelier, possible


def overview_doubts(case: JoinedCase) -> Iterator[str]:
    """Those that hold with or without a diagnosis."""
    if case.overview_fault:
        yield f"The overview could not be made. {case.overview_fault}"
    for tube in sparse_tubes(case):
        yield (
            f"Tube {tube.tube} has too few leucocytes to exclude an abnormal population: "
            f"the overview could gate {tube.leucocytes} of its {tube.events:,} events."
        )
    if case.overview and case.overview.disagreements:
        shares = "; ".join(map(_shares, case.overview.disagreements))
        yield f"The tubes disagree: {shares}. Check that they are all from one sample."


def named(finding: AbnormalPopulation) -> str:
    """Such as `kappa-restricted B cells (34%)`."""
    name = _NAMES[finding.kind]
    if finding.restriction in ("kappa", "lambda"):
        name = f"{finding.restriction}-restricted B cells"
    elif finding.restriction == "absent":
        name = "B cells without light chains"
    return f"{name} ({percent(finding.share)})"


def lineage_name(lineage: Lineage) -> str:
    return f"{lineage} cells" if lineage.isupper() else lineage


def _shares(disagreement: Disagreement) -> str:
    shares = [
        f"{'at most ' if tube in disagreement.at_most_in else ''}{percent(share)} in tube {tube}"
        for tube, share in disagreement.shares.items()
    ]
    carrying = f" with {disagreement.marker}" if disagreement.marker else ""
    return f"{lineage_name(disagreement.lineage)}{carrying} are {in_words(shares)}"
