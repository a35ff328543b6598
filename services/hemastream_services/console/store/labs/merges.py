"""Patient records that the hospital has merged into another."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from hemastream.runtime.storage.database import upsert
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.console.store.tables import merges


def store_merges(connection: Connection, scores: Sequence[AdmissionScored]) -> None:
    """Each record's last score says whether it is merged."""
    last = {each.key: each for each in scores if each.merged_into or each.unmerged}
    rows = [
        {"patient_key": key, "survivor_key": each.merged_into.key}
        for key, each in last.items()
        if each.merged_into
    ]
    if rows:
        connection.execute(upsert(connection, merges), rows)
    if ended := [key for key, each in last.items() if not each.merged_into]:
        connection.execute(merges.delete().where(merges.c.patient_key.in_(ended)))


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
