"""TLS to PostgreSQL, set as for libpq but safe by default."""

import os
import ssl
from contextlib import suppress
from ipaddress import ip_address

from sqlalchemy import URL

from hemastream.errors import InputError

MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")


def tls_options(address: URL, host: str) -> dict[str, str]:
    """For libpq, whose own default is to check nothing and to fall back to plain text."""
    mode, authority, certificate, key = (
        _option(address, name) for name in ("sslmode", "sslrootcert", "sslcert", "sslkey")
    )
    if not mode:
        is_local = _is_local(_option(address, "hostaddr") or host)
        mode = "prefer" if is_local and not authority + certificate else "verify-full"
    if mode not in MODES:
        raise InputError(f"The database's sslmode must be one of {', '.join(MODES)}.")
    if authority == "system" or (not authority and mode.startswith("verify")):
        # The OpenSSL inside psycopg's wheel does not know where this machine keeps them.
        authority = ssl.get_default_verify_paths().cafile or "system"
    files = {"sslrootcert": authority, "sslcert": certificate, "sslkey": key or certificate}
    files = {name: file for name, file in files.items() if file}
    for file in files.values():
        # libpq would pass over a missing file, and so check less than was asked.
        if mode != "disable" and file != "system" and not os.access(file, os.R_OK):
            raise InputError(f"The database's certificates cannot be loaded from {file}.")
    return {"sslmode": mode, "gssencmode": "disable", **files}


def tls_failure(error: str) -> str:
    """What to tell a person, if a connection failed over TLS. Otherwise empty."""
    if "certificate verify failed" in error:
        return (
            "The database's certificate is not trusted. "
            "Name its authority with ?sslrootcert=FILE in database_url."
        )
    if "does not match host name" in error:
        return "The database's certificate is not trusted: it is for another host than the URL's."
    if "private key file" in error:
        return "The key of the client certificate cannot be used. Only its owner may read the file."
    if "does not support SSL" in error:
        return (
            "The database offers no TLS. Turn it on there or, on a private network, "
            "add ?sslmode=disable to database_url."
        )
    return ""


def _option(address: URL, name: str) -> str:
    return str(address.query.get(name) or os.environ.get(f"PG{name.upper()}", ""))


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost" or (host.startswith("/") and "," not in host)
