"""Patient records that the hospital has merged into another."""

from sqlalchemy import Connection, select

from hemastream_services.console.store.tables import merges


def survivor_of(connection: Connection, patient_key: str) -> str:
    """The record that carries on, which may be this one."""
    passed = set()
    while patient_key not in passed:
        passed.add(patient_key)
        query = select(merges.c.survivor_key).where(merges.c.patient_key == patient_key)
        patient_key = connection.scalar(query) or patient_key
    return patient_key


def records_of(connection: Connection, patient_key: str) -> set[str]:
    """The keys of every record of this person."""
    keys = found = {survivor_of(connection, patient_key)}
    while found:
        query = select(merges.c.patient_key).where(merges.c.survivor_key.in_(found))
        found = set(connection.scalars(query)) - keys
        keys = keys | found
    return keys
