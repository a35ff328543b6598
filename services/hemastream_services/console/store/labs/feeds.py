"""The latest summary of each feed of blood results."""

from sqlalchemy import Connection, select

from hemastream_schemas.feeds import MAX_FEEDS, FeedSummary
from hemastream_services.console.store.tables import feeds

_LATEST_FIRST = feeds.c.last_at.desc()


def feed_row(summary: FeedSummary) -> dict[str, object]:
    return {
        "key": summary.key,
        "made_at": summary.made_at,
        "last_at": summary.feed.last_at,
        "value": summary.model_dump_json(),
    }


def forget_silent_feeds(connection: Connection) -> None:
    kept = select(feeds.c.key).order_by(_LATEST_FIRST).limit(MAX_FEEDS)
    connection.execute(feeds.delete().where(feeds.c.key.not_in(kept)))


def list_feeds(connection: Connection) -> list[FeedSummary]:
    """Those with a problem first."""
    summaries = map(FeedSummary.model_validate_json, connection.scalars(select(feeds.c.value)))
    return sorted(summaries, key=lambda each: (not each.problem, each.feed.sender, each.key))
