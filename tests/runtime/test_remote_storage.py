"""Reaching a database over TLS, and an event store by URL."""

import shutil
import subprocess

import pytest
from sqlalchemy import make_url

from hemastream.errors import InputError, UnavailableError
from hemastream.runtime.storage.database import Database
from hemastream.runtime.storage.event_store import EventStore
from hemastream.runtime.storage.postgresql_tls import tls_options
from tests.support.waiting import wait_until


def is_encrypted(url):
    with Database(url).read() as connection:
        query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        return connection.exec_driver_sql(query).scalar()


@pytest.mark.parametrize("host", ["database.example", "localhost,database.example", "/run,other"])
def test_a_remote_database_must_prove_its_name_by_default(host):
    assert tls_options(make_url("postgresql:///hemastream"), host)["sslmode"] == "verify-full"


@pytest.mark.parametrize(
    ("query", "complaint"),
    [("sslmode=verify_full", "sslmode"), ("sslmode=require&sslrootcert=/missing", "be loaded")],
)
def test_a_mistyped_option_is_refused(query, complaint):
    with pytest.raises(InputError, match=complaint):
        Database(f"postgresql://localhost/hemastream?{query}")


def test_tls_is_demanded_and_the_certificate_checked(postgres):
    url = postgres.new_database()
    assert not is_encrypted(url)
    with pytest.raises(UnavailableError, match="offers no TLS"):
        is_encrypted(f"{url}?sslmode=verify-full")

    certificate, key = (postgres.folder / "data" / f"server.{end}" for end in ("crt", "key"))
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=localhost"
    files = ["-out", certificate, "-keyout", key, "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    if postgres.user:
        shutil.chown(key, postgres.user)
    with Database(url).read().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("ALTER SYSTEM SET ssl = on")
        connection.exec_driver_sql("SELECT pg_reload_conf()")
    wait_until(lambda: is_encrypted(url))

    assert is_encrypted(f"{url.replace('127.0.0.1', 'localhost')}?sslrootcert={certificate}")
    assert is_encrypted(f"{url}?sslmode=verify-ca&sslrootcert={certificate}")
    assert is_encrypted(f"{url}?sslmode=require")
    assert not is_encrypted(f"{url}?sslmode=disable")
    for unknown_authority_or_name in ("sslmode=verify-ca", f"sslrootcert={certificate}"):
        with pytest.raises(UnavailableError, match="not trusted"):
            is_encrypted(f"{url}?{unknown_authority_or_name}")


def test_an_event_store_makes_the_folders_that_its_file_system_needs(tmp_path):
    store = EventStore(f"dir::file://{tmp_path / 'events'}")
    assert store.get(store.put(b"events")) == b"events"
    shutil.rmtree(tmp_path / "events")
    with pytest.raises(UnavailableError):
        store.put(b"more")
