"""Learns a laboratory's flow model from its own labelled cases."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from hemastream.arrays import Integers
from hemastream.errors import InputError
from hemastream.flow.cohort import Cohort, LeftOut, SummarisedCase, SuspectLabel, summarise_cohort
from hemastream.flow.committee.combiner.pooling import call
from hemastream.flow.committee.labels import Labels, assign_classes
from hemastream.flow.committee.learning import Learned, learn_committee
from hemastream.flow.manifest import LabelledCase
from hemastream.flow.model import FlowModel, Knowledge
from hemastream.flow.model.card import TrainingRecord
from hemastream.flow.preparation.panel import ScaleMode
from hemastream.flow.preparation.summary import CaseSummary
from hemastream.flow.quality.control import TubeControl
from hemastream.flow.training.quality import learn_quality
from hemastream.flow.training.selection import keep_every_class, representatives
from hemastream.progress import Progress, silent

FEWEST_CONTROLS = 3
FEWEST_ABNORMAL = 2
MOST_CLASSES = 40
MOST_REPRESENTATIVES = 3000


def train(
    cases: Sequence[LabelledCase],
    *,
    normal: str | None = None,
    scale: ScaleMode = "auto",
    tile_mining: bool = True,
    progress: Progress = silent,
) -> FlowModel:
    """`normal` is the healthy cases' label, if it is not a usual one such as `normal` or `NC`."""
    _classes(cases, normal)  # Refuse before reading any file.
    cohort = summarise_cohort(cases, scale=scale, progress=progress)
    return fit(cohort, normal=normal, tile_mining=tile_mining, progress=progress)


def fit(
    cohort: Cohort,
    *,
    normal: str | None = None,
    tile_mining: bool = True,
    progress: Progress = silent,
) -> FlowModel:
    """All that depends on labels. Without `tile_mining`, atypical cases are learned from too."""
    labels, classes = _classes(cohort.cases, normal)
    summaries = [case.summary for case in cohort.cases]
    _require_worked_up_cases(cohort, classes)
    # Threads would add up in a varying order, and the model's hash would vary with it.
    with threadpool_limits(1):
        controls = learn_quality(cohort, classes, progress)
        reasons = _find_atypical(summaries, controls, progress) if tile_mining else {}
        typical = keep_every_class(
            np.array([i not in reasons for i in range(len(classes))]), classes
        )
        chosen = representatives(classes, typical, MOST_REPRESENTATIVES)
        gates = {control.tube.name: control.gate for control in controls}
        learned = learn_committee(
            cohort.panel,
            [summaries[i] for i in chosen],
            classes[chosen],
            labels.classes,
            gates,
            progress,
        )

    left_out = cohort.left_out + [
        LeftOut(
            cohort.cases[i].case_id, "Its class has enough cases." if typical[i] else reasons[i]
        )
        for i in sorted(set(range(len(classes))) - set(chosen))
    ]
    suspects = _suspects([cohort.cases[i] for i in chosen], classes[chosen], learned)
    left_out += [LeftOut(s.case_id, "Its label is suspect.") for s in suspects if s.excused]
    committee, kept = learned.committee, ~learned.excused
    record = TrainingRecord.of(
        given=np.bincount(classes),
        unusable=len(cohort.left_out),
        atypical=int((~typical).sum()),
        classes=classes[chosen][kept],
        probabilities=learned.probabilities[kept],
        suspect=len(suspects),
        excused=int(learned.excused.sum()),
        screened=sum(len(summaries[i].tubes) < len(cohort.panel.tubes) for i in chosen),
        trust=committee.trust,
        simulated=any(t.acquisition.simulated for case in summaries for t in case.tubes.values()),
    )
    knowledge = Knowledge(panel=cohort.panel, controls=controls, committee=committee, record=record)
    return FlowModel(knowledge, left_out, suspects)


def _classes(
    cases: Sequence[LabelledCase | SummarisedCase], normal: str | None
) -> tuple[Labels, Integers]:
    if unlabelled := [case.case_id for case in cases if not case.diagnosis.strip()]:
        raise InputError(
            f"{len(unlabelled)} of the cases have no diagnosis. The first is {unlabelled[0]}."
        )
    labels = assign_classes([case.diagnosis for case in cases], normal)
    if len(labels.classes) > MOST_CLASSES:
        raise InputError(
            f"There are {len(labels.classes)} different diagnoses, and the limit is "
            f"{MOST_CLASSES}. Give each disease one spelling, and group the rare ones."
        )
    controls = Counter(labels.of_cases)[labels.normal]
    if controls < FEWEST_CONTROLS or len(cases) - controls < FEWEST_ABNORMAL:
        raise InputError(
            f"Training needs at least {FEWEST_CONTROLS} normal and {FEWEST_ABNORMAL} abnormal "
            f"cases that can be used, but has {controls} and {len(cases) - controls}."
        )
    return labels, np.array([labels.classes.index(label) for label in labels.of_cases])


def _require_worked_up_cases(cohort: Cohort, classes: Integers) -> None:
    complete = np.array([len(c.summary.tubes) == len(cohort.panel.tubes) for c in cohort.cases])
    count = int(np.sum(complete & (classes > 0)))
    if not complete.all() and count < FEWEST_ABNORMAL:
        raise InputError(
            f"The further tubes need {FEWEST_ABNORMAL} abnormal cases that have them, but have "
            f"{count}. Add cases, or list only the screening tube in the manifest."
        )


def _suspects(
    cases: Sequence[SummarisedCase], classes: Integers, learned: Learned
) -> list[SuspectLabel]:
    names, calls = learned.committee.experts.classes, call(learned.probabilities)
    found = [
        SuspectLabel(
            cases[i].case_id,
            cases[i].diagnosis,
            names[calls[i]],
            float(learned.probabilities[i, classes[i]]),
            bool(learned.excused[i]),
        )
        for i in np.flatnonzero(learned.suspect).tolist()
    ]
    return sorted(found, key=lambda suspect: suspect.probability)


def _find_atypical(
    cases: Sequence[CaseSummary], controls: Sequence[TubeControl], progress: Progress
) -> dict[int, str]:
    """The reasons, by position."""
    reasons = {}
    for position, case in enumerate(cases):
        checked = [c.check(case.tubes[c.tube.name]) for c in controls if c.tube.name in case.tubes]
        found = [f"Tube {tube.tube}: {each.reason}" for tube in checked for each in tube.findings]
        if found:
            reasons[position] = " ".join(found)
        progress("Checking cases", position + 1, len(cases))
    return reasons
