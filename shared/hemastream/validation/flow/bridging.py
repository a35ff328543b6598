"""The comparison for a bridging record: the old, adapted and newly trained model on new cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hemastream.errors import InputError
from hemastream.flow.adapting import FOLDS, Adapted
from hemastream.flow.cohort import Cohort
from hemastream.flow.manifest import LabelledCase
from hemastream.flow.model import FlowModel
from hemastream.flow.model.adaptation_card import aligned_tubes
from hemastream.flow.quality.setup import describe_change
from hemastream.presentation.text import markdown_table, markdown_text
from hemastream.validation.flow.cases import cautions
from hemastream.validation.metrics import RESAMPLES, Estimate, confusion, mcc, proportion

NOT_SCORED = "not scored"
CALL_COLUMNS = ("case_id", "diagnosis", "old", "adapted", "new")
MEASURES = {
    "right": "Right class",
    "sensitivity": "Abnormal cases called abnormal",
    "specificity": "Normal cases called normal",
    "mcc": "MCC",
}
_MODELS = {"old": "Old model", "adapted": "Adapted model", "new": "Trained on the new cases alone"}


@dataclass(frozen=True)
class Bridging:
    cohort: Cohort
    adapted: Adapted
    calls: dict[str, Sequence[str]]
    """By model, then case."""
    changes: Counter[tuple[str, str]]
    """By old tube and change: the number of cases that have it."""
    measures: dict[str, dict[str, Estimate]]
    """By model, then measure."""

    @classmethod
    def of(
        cls, old: FlowModel, adapted: Adapted, cohort: Cohort, cases: Sequence[LabelledCase]
    ) -> "Bridging":
        by_id = {case.case_id: case for case in cases}
        before = [_as_before(old, by_id[case.case_id]) for case in cohort.cases]
        calls: dict[str, Sequence[str]] = {
            "old": [label for label, _ in before],
            "adapted": adapted.called,
            "new": adapted.called_by_new,
        }
        changes = Counter(change for _, found in before for change in found)
        measures = {name: _measure(adapted, called) for name, called in calls.items()}
        return cls(cohort, adapted, calls, changes, measures)

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """Every case, as in `CALL_COLUMNS`."""
        ids = [case.case_id for case in self.cohort.cases]
        return list(zip(ids, self.adapted.truth, *self.calls.values(), strict=True))

    @property
    def changed(self) -> list[tuple[str, ...]]:
        """The cases that the adapted model calls otherwise than the old one."""
        return [row for row in self.rows if row[2] != row[3]]

    @property
    def table(self) -> tuple[list[str], list[list[str]]]:
        return ["Model", *MEASURES.values()], [
            [_MODELS[name], *(f"{v:.2f} ({low:.2f} to {high:.2f})" for v, low, high in m.values())]
            for name, m in self.measures.items()
        ]

    @property
    def cautions(self) -> Iterator[str]:
        yield from cautions(self.cohort)
        if untested := [c for c in self.adapted.model.classes if c not in self.adapted.truth]:
            yield f"No new case is {' or '.join(untested)}, so nothing here tests those calls."
        right = {name: measures["right"].value for name, measures in self.measures.items()}
        for name, rival in (("old", "the old one"), ("new", "one trained on the new cases alone")):
            if right["adapted"] < right[name]:
                yield f"The adapted model was right less often than {rival}."

    @property
    def markdown(self) -> str:
        model, counts = self.adapted.model, Counter(self.adapted.truth)
        assert model.knowledge.adaptation
        prior = model.knowledge.adaptation.prior
        cases = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        sections = [
            "# Bridging comparison",
            f"From model {prior.model} to model {model.hash}, on {counts.total()} cases: "
            f"{markdown_text(cases)}.",
            *(f"**{markdown_text(caution)}**" for caution in self.cautions),
            "## What changed",
            markdown_table(
                ["Old tube", "Change", "Cases"], ([*key, n] for key, n in self.changes.items())
            )
            if self.changes
            else "The files show no change from what the old model records.",
            markdown_table(
                ["New tube", "Markers"], ([t.name, ", ".join(t.markers)] for t in model.panel.tubes)
            ),
            aligned_tubes(prior),
            "## Results",
            f"The adapted and the newly trained model are cross-validated in {FOLDS} folds. "
            "A case that the old model cannot "
            "score counts as wrong. The 95% intervals are Wilson's, and a cautious bootstrap for "
            "the MCC (Matthews' correlation, where 1 is perfect and 0 is chance).",
            markdown_table(*self.table),
            "## Cases that changed their call",
            markdown_table(["Case", "Diagnosis", *_MODELS.values()], self.changed)
            if self.changed
            else "None did.",
        ]
        return "\n\n".join(sections) + "\n"


def _as_before(old: FlowModel, case: LabelledCase) -> tuple[str, list[tuple[str, str]]]:
    """The old model's call, and the changes that it notices, by tube."""
    gone = "no file is recognised as this tube"
    try:
        summary = old.prepare(case.read()).summary
    except InputError:
        return NOT_SCORED, [(name, gone) for name in old.panel.tube_names]
    quality = old.check(summary)
    changes = [(tube.tube, describe_change(c)) for tube in quality.tubes for c in tube.changes]
    changes += [(name, gone) for name in quality.missing_tubes]
    return old.diagnose(summary, quality, explain=False).label, changes


def _measure(adapted: Adapted, called: Sequence[str]) -> dict[str, Estimate]:
    names = [*adapted.model.classes, NOT_SCORED]
    truth, calls = (np.array([names.index(x) for x in each]) for each in (adapted.truth, called))
    # One imagined miss is drawn too, or a few cases without error would give no interval at all.
    pairs = np.column_stack([np.append(truth, truth.max()), np.append(calls, 0)])
    draws = np.random.default_rng(0).choice(pairs, (RESAMPLES, len(truth)))
    resampled = [mcc(confusion(draw[:, 0], draw[:, 1], len(names))) for draw in draws]
    abnormal = (calls > 0) & (calls != names.index(NOT_SCORED))
    return {
        "right": proportion(calls == truth),
        "sensitivity": proportion(abnormal[truth > 0]),
        "specificity": proportion(calls[truth == 0] == 0),
        "mcc": Estimate(
            mcc(confusion(truth, calls, len(names))),
            *np.nanquantile(resampled, [0.025, 0.975]).tolist(),
        ),
    }
