"""Tells bad input, which becomes a dead letter, from a transient error, which is retried."""

from sqlalchemy import exc

from hemastream.errors import InputError
from hemastream.runtime.process.logs import describe_safely

# SQLSTATE classes for which the row is to blame: bad data, a broken constraint, too large a key.
_BAD_ROW = ("22", "23", "54")


def is_transient(error: Exception) -> bool:
    """True for a full disk, a lost database and the like: the same input may succeed later."""
    if isinstance(error, exc.DBAPIError):
        bad_row = isinstance(error, exc.DataError | exc.IntegrityError)
        return not bad_row and not _sqlstate(error).startswith(_BAD_ROW)
    return isinstance(error, OSError | exc.TimeoutError)


def reason_for(error: Exception) -> str:
    """The reason that goes with a dead letter."""
    if isinstance(error, InputError):
        return str(error)
    return f"Unexpected {describe_safely(error)}: {error}"


def _sqlstate(error: exc.DBAPIError) -> str:
    return getattr(error.orig, "sqlstate", None) or ""
