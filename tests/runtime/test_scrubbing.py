import sqlite3
from contextlib import closing
from types import SimpleNamespace

from hemastream.runtime.storage.tables import log
from hemastream_services.app.housekeeping import erasure
from tests.runtime.toy import Toy, result


def test_results_are_accepted_while_an_erasure_waits_for_a_reader(tmp_path, monkeypatch):
    toy = Toy(f"sqlite:///{tmp_path / 'toy.db'}", None)
    toy.outbox.publish(result(1, "ERASED"))
    # In each of its pauses a result arrives, which needs the write lock.
    pauses = SimpleNamespace(sleep=lambda _: toy.outbox.publish(result(2)))
    monkeypatch.setattr(erasure, "time", pauses)

    with closing(sqlite3.connect(tmp_path / "toy.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM log").fetchall()
        with toy.database.write() as connection:
            connection.execute(log.delete())
        assert not erasure.scrub(toy.database)
    assert toy.outbox.backlog() == erasure.SCRUB_TRIES

    assert erasure.scrub(toy.database)
    assert not any(b"ERASED" in file.read_bytes() for file in tmp_path.glob("toy.db*"))
