"""A tube as it leaves the cytometer: one description, then its events in chunks."""

from typing import Literal

from pydantic import AwareDatetime, Field

from hemastream_schemas.base import Message, Patient, Record, case_key

ChannelRole = Literal["scatter", "fluorescence", "time", "unused"]


class Channel(Record):
    name: str
    """The detector, from $PnN."""
    label: str
    """The stain as the operator typed it, from $PnS."""
    marker: str
    """The spelling that channels are matched by, such as CD19 or SSC. Unique unless unused."""
    role: ChannelRole
    range: float
    log_decades: float = 0
    """Decades of log amplification in the stored values; 0 if they are linear."""
    log_offset: float = 1
    gain: float = 1


class Spillover(Record):
    channels: tuple[int, ...]
    """Positions in the tube's channels."""
    matrix: tuple[tuple[float, ...], ...]
    """Row i is the share of dye i seen by each detector: observed = true @ matrix."""


class TubeDescription(Record):
    channels: tuple[Channel, ...]
    events: int
    compensation: Literal["needed", "applied", "absent", "unusable"]
    """`needed` comes with `spillover`; `absent` and `unusable` must be told to the reader."""
    spillover: Spillover | None = None
    instrument: str = ""
    acquired: str = ""
    """Date and time as the instrument wrote them."""
    keywords: dict[str, str] = Field(default_factory=dict)
    """Only those on the allow-list."""
    simulated: bool = False


class CaseMessage(Message):
    case_id: str

    @property
    def key(self) -> str:
        return case_key(self.case_id)


class TubeAcquired(CaseMessage):
    """A complete file was found. Its id is the `tube_id` of its chunks."""

    kind: Literal["tube_acquired"] = "tube_acquired"
    patient: Patient | None = None
    description: TubeDescription
    chunks: tuple[str, ...]
    """SHA-256 of each chunk, in order."""
    received_at: AwareDatetime


class EventChunk(CaseMessage):
    """Whole events as little-endian float32 stored values, row by row."""

    kind: Literal["event_chunk"] = "event_chunk"
    tube_id: str
    payload: bytes = Field(default=b"", exclude=True, repr=False)
    """Travels raw, after the JSON and a newline."""
    stored: str | None = None
    """Instead of the payload, its hash, if the sender has put it in the event store itself."""


class CaseDeadline(CaseMessage):
    """The wait for a case's missing tubes is over."""

    kind: Literal["case_deadline"] = "case_deadline"
    due_at: AwareDatetime
    fired_at: AwareDatetime


class TubeWithdrawn(CaseMessage):
    """A reviewer says that a tube is not this case's. `case_id` is the id in the files."""

    kind: Literal["tube_withdrawn"] = "tube_withdrawn"
    tube_id: str
    at: AwareDatetime


class RescoreRequested(CaseMessage):
    """A model has been put into use that knows the panel of a case which had none."""

    kind: Literal["rescore_requested"] = "rescore_requested"
    sample: int
