from hashlib import sha256

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from hemastream.errors import InputError, UnavailableError
from hemastream.runtime.storage import tables
from hemastream.runtime.storage.database import Database
from hemastream.runtime.storage.event_store import EventStore
from hemastream.runtime.storage.schema import migrate
from hemastream_schemas.codec import decode, encode
from hemastream_schemas.topics import FLOW_TUBES
from hemastream_schemas.tubes import EventChunk


def test_the_migrations_build_exactly_the_declared_tables(database_url):
    database = Database(database_url)
    for _ in range(2):
        migrate(database, "runtime", tables.MIGRATIONS)

    with database.read() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": "schema_of_runtime"}
        )
        assert compare_metadata(context, tables.metadata) == []


def test_a_database_from_a_newer_release_is_refused(database_url):
    database = Database(database_url)
    migrate(database, "runtime", tables.MIGRATIONS)
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE schema_of_runtime SET version_num = '9999'")

    with pytest.raises(InputError, match="newer Hemastream"):
        migrate(database, "runtime", tables.MIGRATIONS)


@given(case_id=st.text(), payload=st.binary())
def test_any_chunk_survives_encoding(case_id, payload):
    chunk = EventChunk(id="1", case_id=case_id, tube_id="t", payload=payload)
    assert decode(FLOW_TUBES, encode(chunk)).__dict__ == chunk.__dict__


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return EventStore(str(tmp_path))
    server = request.getfixturevalue("s3")
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return EventStore(server.url)


def test_the_event_store_keeps_bytes_under_their_hash_until_deleted(store):
    digest = store.put(b"events")
    assert digest == store.put(b"events") == sha256(b"events").hexdigest()
    assert store.get(digest) == b"events"

    store.delete([digest, digest])
    with pytest.raises(InputError, match="does not hold"):
        store.get(digest)


def test_damaged_events_are_never_returned(tmp_path):
    store = EventStore(str(tmp_path))
    digest = store.put(b"events")
    next(tmp_path.rglob(digest)).write_bytes(b"EVENTS")

    with pytest.raises(InputError, match="damaged"):
        store.get(digest)
    with pytest.raises(InputError, match="SHA-256"):
        store.get("../other")


def test_a_store_that_has_been_unmounted_makes_the_message_wait(tmp_path):
    store = EventStore(str(tmp_path / "share"))
    digest = store.put(b"events")
    (tmp_path / "share").rename(tmp_path / "away")

    for use in (lambda: store.get(digest), lambda: store.put(b"more")):
        with pytest.raises(UnavailableError, match="mounted"):
            use()


def test_a_store_that_cannot_be_written_makes_the_message_wait(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UnavailableError):
        EventStore(str(tmp_path / "file")).put(b"events")
