"""Makes a case's overview in such a way that a fault in it cannot lose the case."""

import logging
from collections.abc import Sequence

from hemastream.errors import InputError
from hemastream.flow.model import FlowModel
from hemastream.flow.overview import ScreenedCase, screen_case
from hemastream.flow.preparation.panel import Panel, ScaleMode
from hemastream.flow.tube import Tube
from hemastream_schemas.cases import JoinedCase

_log = logging.getLogger(__name__)


def screen(
    case: JoinedCase, model: FlowModel | None, tubes: Sequence[Tube], scale: ScaleMode = "auto"
) -> tuple[ScreenedCase | None, str]:
    """The screened case, or the fault that prevented it. Tubes of two patients get neither."""
    if case.status == "conflict" or not tubes:
        return None, ""
    panel = model.panel if model else None
    named = dict(zip(tube_names(case, panel), tubes, strict=True))
    try:
        return screen_case(named, panel.scale if panel else scale), ""
    except InputError as error:
        return None, str(error)
    except Exception as error:  # The committee's result must still reach a person.
        _log.exception("The overview failed")
        return None, f"An internal error occurred ({type(error).__name__})."


def tube_names(case: JoinedCase, panel: Panel | None) -> list[str]:
    """Of all the case's tubes: as the panel names them, or the manifest does, or their numbers."""
    names = [(panel and panel.recognise(tube.description)) or tube.name for tube in case.tubes]
    if not all(names) or len(set(names)) < len(names):
        names = [str(number) for number in range(1, len(names) + 1)]
    return names + [f"extra {number}" for number in range(1, len(case.added_tubes) + 1)]
