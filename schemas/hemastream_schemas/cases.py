"""A case on its way from joined tubes to a diagnosis."""

from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.base import Patient, Record
from hemastream_schemas.diagnoses import Diagnosis, Quality
from hemastream_schemas.drafts import Draft
from hemastream_schemas.overview import Overview
from hemastream_schemas.tubes import CaseMessage, TubeDescription

CaseStatus = Literal["complete", "incomplete", "no_model", "conflict"]


class StoredTube(Record):
    id: str
    description: TubeDescription
    chunks: tuple[str, ...]
    """The events, by their hashes in the event store."""
    name: str = ""
    """As a manifest gives it. A model's panel has names of its own."""


class JoinedCase(CaseMessage):
    """What each later message repeats about the case."""

    revision: int
    """A late or repeated tube makes a higher one."""
    sample: int = 1
    """Which use of the id in its files this is. A later one has the number in its `case_id`."""
    patient: Patient | None = None
    status: CaseStatus
    problems: tuple[str, ...] = ()
    """Sentences on missing, extra, replaced or conflicting tubes."""
    tubes: tuple[StoredTube, ...]
    added_tubes: tuple[StoredTube, ...] = ()
    """Those beyond the model's panel, which only the overview reads."""
    model: str | None
    quality: Quality | None
    overview: Overview | None = None
    """Made with the diagnosis. None if the tubes conflict, and in reports of release 0.1.0."""
    overview_fault: str = ""
    """Why the overview could not be made."""
    received_at: AwareDatetime
    """When the file that made this revision was found."""

    @property
    def all_tubes(self) -> tuple[StoredTube, ...]:
        return self.tubes + self.added_tubes


class CaseChecked(JoinedCase):
    kind: Literal["case_checked"] = "case_checked"


class CaseDiagnosed(JoinedCase):
    kind: Literal["case_diagnosed"] = "case_diagnosed"
    diagnosis: Diagnosis | None
    """None if no model fits the panel or the tubes conflict."""
    draft: Draft | None = None
    """Made while the events were at hand. Without it, the report's composer reads them again."""
