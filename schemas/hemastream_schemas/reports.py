"""The report of a case, which is also its stored JSON form."""

from typing import Literal

from hemastream_schemas.cases import JoinedCase
from hemastream_schemas.diagnoses import Diagnosis


class Report(JoinedCase):
    kind: Literal["report"] = "report"
    diagnosis: Diagnosis | None
    summary: str
    """The finding in one sentence, as a haematologist would write it."""
    simulated: bool
    """The model was trained on simulated cases."""
    html: str = ""
    """The self-contained page, by its hash in the event store."""
