"""What the PostgreSQL driver must do beyond answering queries."""

from datetime import UTC

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import exc, func, select

from hemastream.runtime.storage import postgresql
from hemastream.runtime.storage.database import Database, insert_new, insert_rows
from hemastream.runtime.storage.faults import is_transient
from hemastream.runtime.storage.tables import states
from tests.runtime.toy import NOON, Toy

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20)
ROW = st.fixed_dictionaries(
    {
        "stage": st.just("stage"),
        "key": TEXT,
        "patient": st.none() | TEXT,
        "due_at": st.none() | st.datetimes(timezones=st.just(UTC)),
        "updated_at": st.just(NOON),
        "value": TEXT,
    }
)


def test_rows_that_travel_as_arrays_arrive_unchanged(postgres):
    database = Toy(postgres.new_database(), None).database

    @settings(max_examples=30, deadline=None, derandomize=True)
    @given(st.lists(ROW, min_size=1, max_size=4, unique_by=lambda row: row["key"]))
    def check(rows):
        with database.write() as connection:
            connection.execute(states.delete())
            statement = insert_new(connection, states)
            written = [insert_rows(connection, statement, rows).rowcount for _ in range(2)]
        with database.read() as connection:
            stored = connection.execute(select(states).execution_options(yield_per=2)).mappings()
            assert {row["key"]: dict(row) for row in stored} == {row["key"]: row for row in rows}
        assert written == [len(rows), 0]

    check()


def test_a_connection_that_the_server_has_just_ended_fails_no_request(postgres, monkeypatch):
    monkeypatch.setattr(postgresql, "TRUSTED_FOR_SECONDS", 600)
    url = postgres.new_database()
    database = Database(url)
    with database.read() as connection:
        backend = connection.scalar(select(func.pg_backend_pid()))
    with Database(url).read() as connection:
        connection.execute(select(func.pg_terminate_backend(backend, 30_000)))

    with database.write() as connection:
        assert connection.scalar(select(func.pg_backend_pid())) != backend


def test_a_server_that_does_not_answer_is_a_passing_fault(postgres, monkeypatch):
    database = Database(postgres.new_database())
    with pytest.raises(exc.OperationalError) as raised, database.write() as connection:  # noqa: PT012
        monkeypatch.setattr(postgresql, "TIMEOUT_SECONDS", 0.2)
        connection.execute(select(func.pg_sleep(20)))
    monkeypatch.undo()

    assert is_transient(raised.value)
    with database.read() as connection:
        assert connection.scalar(select(1)) == 1


def test_an_address_that_names_the_first_releases_driver_still_works(postgres):
    url = postgres.new_database().replace("postgresql:", "postgresql+pg8000:")
    with Database(url).read() as connection:
        assert connection.scalar(select(1)) == 1
