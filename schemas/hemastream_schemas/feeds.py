"""What each sender of blood results has delivered. It names tests and units, never a patient."""

from typing import Literal

from pydantic import AwareDatetime, Field

from hemastream_schemas.base import Message, Record, content_id

MAX_FEEDS = 100
"""Beyond this many, the feed that has been silent longest is forgotten."""


class Tally(Record):
    """Values that were written alike and ended alike."""

    fate: str
    """`used`, `not_needed`, why they are not a patient's blood, or why they were left out."""
    code: str = ""
    name: str = ""
    unit: str = ""
    test: str = ""
    """What they were read as, or what an unknown code looks like."""
    count: int
    last_at: AwareDatetime


class Feed(Record):
    """All that one sender has delivered through one interface. A resend counts again."""

    interface: str
    sender: str
    first_at: AwareDatetime
    last_at: AwareDatetime
    messages: dict[str, int] = Field(default_factory=dict)
    """By fate, as are `rows` and `values`."""
    rows: dict[str, int] = Field(default_factory=dict)
    values: dict[str, int] = Field(default_factory=dict)
    tallies: tuple[Tally, ...] = ()


class FeedSummary(Message):
    kind: Literal["feed_summary"] = "feed_summary"
    feed: Feed
    made_at: AwareDatetime
    """The latest summary of a feed replaces the others."""
    problem: str = ""
    """Why a person should look at this feed."""
    settings: str = ""
    """TOML that would map what was not understood."""

    @property
    def key(self) -> str:
        return feed_key(self.feed.interface, self.feed.sender)


def feed_key(interface: str, sender: str) -> str:
    return content_id("feed", interface, sender)
