"""The part of a model card that says what an adapted model took from the earlier one."""

from hemastream.flow.committee.prior import Adaptation, Prior
from hemastream.presentation.text import markdown_table, markdown_text


def describe_adaptation(adaptation: Adaptation) -> str:
    old, new = adaptation.blend.weights
    return (
        f"## Adaptation\n\nAdapted from model {adaptation.prior.model}. That model's opinion has "
        f"the weight {old:.2f}, and that of the experts trained on the new cases {new:.2f}. "
        f"Together they know {markdown_text(', '.join(adaptation.blend.classes))}. "
        "The sections below describe the new experts alone.\n\n" + aligned_tubes(adaptation.prior)
    )


def aligned_tubes(prior: Prior) -> str:
    rows = {
        tube.name: [tube.name, "none", "", ", ".join(tube.markers)] for tube in prior.panel.tubes
    }
    for view in prior.views:
        pairs = list(zip(view.old.markers, view.columns, strict=True))
        shared = [marker for marker, column in pairs if column is not None]
        lost = [marker for marker, column in pairs if column is None]
        rows[view.old.name][1:] = view.source, ", ".join(shared), ", ".join(lost)
    return markdown_table(["Old tube", "Read from new tube", "Aligned", "Lost"], rows.values())
