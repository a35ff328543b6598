"""Which of several models should score a case."""

from collections.abc import Iterable, Sequence

from hemastream.flow.model import FlowModel
from hemastream_schemas.tubes import TubeDescription


def choose_model(models: Iterable[FlowModel], tubes: Sequence[TubeDescription]) -> FlowModel | None:
    """The one that knows most of the tubes and, among equals, misses fewest. It may know none.

    A model trained on simulated cases must never judge a patient: one measured tube rules it out.
    """

    def fit(model: FlowModel) -> tuple[int, int]:
        known = {model.panel.recognise(tube) for tube in tubes} - {None}
        return len(known), -len(model.panel.tube_names)

    all_simulated = all(tube.simulated for tube in tubes)
    allowed = (model for model in models if all_simulated or not model.simulated)
    return max(allowed, key=fit, default=None)
