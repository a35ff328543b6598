"""Sends a dead letter's input round again."""

from functools import lru_cache
from hashlib import file_digest
from pathlib import Path, PurePath

from sqlalchemy import Connection

from hemastream.errors import InputError
from hemastream.files import write_atomically
from hemastream.labs.intake.files import may_be_unfinished
from hemastream.runtime.storage.outbox import Envelope, Outbox
from hemastream.runtime.watching.folder_watch import REPLAY_SUFFIX
from hemastream.runtime.watching.scan import Version
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_services.console.store.dead_letters import Letter, close, has_payload, payload_of


def obstacle(connection: Connection, letter: Letter, lab_inbox: Path) -> str:
    """What to do instead, if a replay cannot work or would send what has been corrected since."""
    if letter.stage == "cytometer-export":
        return (
            f"Export {letter.source} again, or correct the settings and restart: a refused file "
            "stays in the export folder, and is read again when it changes and at each start. "
            "If the tube has been read and this letter is still open, dismiss it."
        )
    if letter.is_about_sending and not letter.topic:
        return (
            "A replay would change nothing. Have the report filed under the right patient, by an "
            "order and a new signature or by hand at the receiver. Then dismiss this letter."
        )
    is_kept = has_payload(connection, letter)
    if is_kept and not letter.topic and _has_changed(lab_inbox, letter):
        return (
            f"{letter.source} has changed since, and is read as it now stands. If it holds the "
            "same results, dismiss this letter. If it does not, have them sent again, or get "
            f"them with `hemastream dead-letters show {letter.id[:12]} --out FILE`."
        )
    # A frame that broke off could say "platelets 2" for "platelets 230".
    broke_off = letter.source == "mllp" and may_be_unfinished(payload_of(connection, letter))
    if letter.truncated or broke_off or not is_kept:
        return "The letter may not hold the whole input. Have it sent again."
    return ""


def replay(outbox: Outbox, letter: Letter, lab_inbox: Path, by: str) -> str:
    """Returns a sentence on where the input went."""
    with outbox.database.read() as connection:
        if advice := obstacle(connection, letter, lab_inbox):
            raise InputError(advice)
        payload = payload_of(connection, letter)
    if letter.topic:
        with outbox.transaction([Envelope(letter.topic, letter.subject, payload)]) as transaction:
            close(transaction.connection, letter, "replayed", by)
        return f"Put back on {letter.topic}."
    path = Path(f"{_place_in(lab_inbox, letter)}{REPLAY_SUFFIX}")
    write_atomically(path, payload)
    with outbox.database.write() as connection:
        close(connection, letter, "replayed", by)
    return f"Put in the lab inbox as {path}."


def _original(inbox: Path, letter: Letter) -> Path | None:
    path = (inbox / letter.source).resolve()
    return path if path.is_relative_to(inbox.resolve()) and path.is_file() else None


def _has_changed(inbox: Path, letter: Letter) -> bool:
    """By the letter's id, since the bytes that it keeps may be cut short or lack the names."""
    try:
        if (path := _original(inbox, letter)) is None:
            return False
        digest = _digest(Version.of(str(path), path.stat()))
    except OSError:
        return False
    return DeadLetter.id_of(letter.stage, letter.source, letter.subject, digest) != letter.id


@lru_cache(maxsize=256)
def _digest(version: Version) -> str:
    """The status page asks at every refresh."""
    with Path(version.path).open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _place_in(inbox: Path, letter: Letter) -> Path:
    """A file that is still there gives the name, so that it keeps its letter."""
    return _original(inbox, letter) or inbox / _site_folder(letter) / f"replayed-{letter.id}"


def _site_folder(letter: Letter) -> str:
    """A subfolder names the site, and so decides which codes and calibration apply."""
    if letter.source in ("fhir", "poll"):
        return letter.source
    folders = PurePath(letter.source).parent.parts
    return folders[0] if folders and folders[0].strip("./\\") else ""
