"""Who saw or did what. Subjects are opaque keys, because nothing here can be erased."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, select

from hemastream_services.console.store.tables import audit


def record(connection: Connection, actor: str, action: str, *subjects: str) -> None:
    deed = {"at": datetime.now(UTC), "actor": actor, "action": action}
    rows = [deed | {"subject": subject} for subject in subjects or [""]]
    connection.execute(audit.insert().returning(audit.c.position), rows)


def entries(
    connection: Connection, subjects: Collection[str] | None, limit: int | None, offset: int = 0
) -> Iterator[dict[str, Any]]:
    """The newest first."""
    query = select(audit).order_by(audit.c.position.desc()).limit(limit).offset(offset)
    if subjects is not None:
        query = query.where(audit.c.subject.in_(list(subjects)))
    return (
        {"at": row.at, "actor": row.actor, "action": row.action, "subject": row.subject}
        for row in connection.execute(query)
    )
