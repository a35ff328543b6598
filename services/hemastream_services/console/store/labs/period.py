"""The statistics of a period of live or silent running."""

from collections import defaultdict
from datetime import datetime

from sqlalchemy import Connection, func, select

from hemastream.labs.alert_statistics import (
    AlertStatistics,
    Call,
    ThresholdTrial,
    summarise,
    thresholds_to_try,
)
from hemastream_schemas.alerts import AlertEvent
from hemastream_services.console.store.tables import LIVE, admissions, alert_events, calls


def statistics_between(
    connection: Connection, start: datetime, end: datetime, threshold: float
) -> AlertStatistics:
    # Days before the first result would make a short trial look quiet.
    if (first := _first_result_at(connection)) and start < first < end:
        start = first
    in_period = (calls.c.at >= start, calls.c.at < end)
    stored = connection.scalars(select(calls.c.value).where(*in_period))
    made = [Call.model_validate_json(value) for value in stored]
    histories = defaultdict(list)
    theirs = alert_events.c.alert_id.in_(select(calls.c.alert_id).where(*in_period))
    events = select(alert_events).where(theirs).order_by(alert_events.c.revision)
    for row in connection.execute(events):
        histories[row.alert_id].append(AlertEvent.model_validate_json(row.value))

    tried = thresholds_to_try(threshold)
    reaching = (func.count().filter(admissions.c.alert_score >= each) for each in tried)
    scored, *counts = connection.execute(
        select(func.count(), *reaching).where(
            admissions.c.standing == LIVE,
            admissions.c.received_at >= start,
            admissions.c.received_at < end,
        )
    ).one()
    trials = (
        ThresholdTrial(threshold=each, in_force=each == threshold, admissions=count)
        for each, count in zip(tried, counts, strict=True)
    )
    return summarise(made, histories, (start, end), scored, trials)


def _first_result_at(connection: Connection) -> datetime | None:
    scored = select(func.min(admissions.c.received_at)).where(admissions.c.standing == LIVE)
    times = (connection.scalar(scored), connection.scalar(select(func.min(calls.c.at))))
    return min(filter(None, times), default=None)
