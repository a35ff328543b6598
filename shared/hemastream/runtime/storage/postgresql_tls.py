"""TLS to PostgreSQL, set as for libpq but safe by default."""

import os
import ssl
from contextlib import suppress
from ipaddress import ip_address

from sqlalchemy import URL

from hemastream.errors import InputError

TLS_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey")
MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")


def tls_context(address: URL) -> ssl.SSLContext | bool | None:
    """As pg8000 takes it: False is plain text, and None is unchecked TLS if the server has any."""
    mode, authority, certificate, key = (
        str(address.query.get(name) or os.environ.get(f"PG{name.upper()}", ""))
        for name in TLS_OPTIONS
    )
    if not mode:
        mode = "prefer" if _is_local(address) and not authority + certificate else "verify-full"
    if mode not in MODES:
        raise InputError(f"The database's sslmode must be one of {', '.join(MODES)}.")
    if mode == "disable":
        return False
    if mode in ("allow", "prefer"):
        return None
    try:
        context = ssl.create_default_context(
            cafile=None if authority in ("", "system") else authority
        )
        if certificate:
            context.load_cert_chain(certificate, key or None)
    except OSError as error:
        raise InputError(f"The database's certificates cannot be loaded: {error}") from error
    context.check_hostname = mode == "verify-full"
    if mode == "require" and not authority:
        context.verify_mode = ssl.CERT_NONE
    return context


def tls_failure(error: BaseException) -> str:
    """What to tell a person, if a connection failed over TLS. Otherwise empty."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"The database's certificate is not trusted ({error.verify_message}). "
            "Name its authority with ?sslrootcert=FILE in database_url."
        )
    if "refuses SSL" in str(error):
        return (
            "The database offers no TLS. Turn it on there or, on a private network, "
            "add ?sslmode=disable to database_url."
        )
    return ""


def _is_local(address: URL) -> bool:
    with suppress(ValueError):
        return ip_address(address.host or "").is_loopback
    return address.host in (None, "localhost")
