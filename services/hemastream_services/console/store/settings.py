"""The settings that the services have in force, with each change in the audit."""

from sqlalchemy import Connection, select

from hemastream.runtime.storage.database import upsert
from hemastream_schemas.settings import SettingsInForce
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.tables import settings


def in_force(connection: Connection) -> dict[str, SettingsInForce]:
    """By service."""
    rows = connection.execute(select(settings.c.service, settings.c.value))
    return {service: SettingsInForce.model_validate_json(value) for service, value in rows}


def store_settings(connection: Connection, announced: SettingsInForce) -> None:
    before = in_force(connection).get(announced.service)
    if before and before.at >= announced.at:
        return
    row = {"service": announced.service, "at": announced.at, "value": announced.model_dump_json()}
    connection.execute(upsert(connection, settings), row)
    old = before.values if before else {}
    if changes := [
        f"{name}: {old.get(name) or 'none'} → {value or 'none'}"
        for name, value in announced.values.items()
        if value != old.get(name, "")
    ]:
        audit.record(connection, announced.service, "change setting", *changes)
