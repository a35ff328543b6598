"""What a model does before all the results are in. A blood count always arrives first."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hemastream.labs.rules.decisions import Labels
from hemastream.labs.training.variants import PARTIAL_PANELS
from hemastream.labs.values import Flags, Floats

Actions = Callable[[Floats], Labels]


class Tally(NamedTuple):
    panel: str
    is_apl: bool
    """It counts patients with APL, or else controls."""
    urgent: bool
    """It counts only the actions that go to a doctor."""
    flags: Flags

    @property
    def counted(self) -> str:
        who = "APL" if self.is_apl else "controls"
        return f"{who} with {'a doctor called' if self.urgent else 'any action'}"


def reaches_a_doctor(actions: Labels) -> Flags:
    return ~np.isin(actions, ("none", "review_smear"))


def tallies(actions_of: Actions, values: Floats, *, is_apl: bool) -> Iterator[Tally]:
    """Two for each partial panel of these cleaned rows."""
    for panel, variant in PARTIAL_PANELS.items():
        actions = actions_of(variant(values))
        yield Tally(panel, is_apl, False, actions != "none")
        yield Tally(panel, is_apl, True, reaches_a_doctor(actions))
