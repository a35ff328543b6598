"""Sends a dead letter's input round again."""

from pathlib import Path, PurePath

from hemastream.errors import InputError
from hemastream.files import write_atomically
from hemastream.labs.intake.files import may_be_unfinished
from hemastream.runtime.storage.outbox import Envelope, Outbox
from hemastream.runtime.watching.folder_watch import REPLAY_SUFFIX
from hemastream_services.console.store.dead_letters import Letter, close, payload_of


def replay(outbox: Outbox, letter: Letter, lab_inbox: Path, by: str) -> str:
    """Returns a sentence on where the input went."""
    if letter.stage == "cytometer-export":
        raise InputError(
            f"Export {letter.source} again, or correct the settings and restart: a refused file "
            "stays in the export folder, and is read again when it changes and at each start. "
            "Then dismiss this letter."
        )
    with outbox.database.read() as connection:
        payload = payload_of(connection, letter)
    # A frame that broke off could say "platelets 2" for "platelets 230".
    if letter.truncated or not payload or (letter.source == "mllp" and may_be_unfinished(payload)):
        raise InputError("The letter may not hold the whole input. Have it sent again.")
    if letter.topic:
        with outbox.transaction([Envelope(letter.topic, letter.subject, payload)]) as transaction:
            close(transaction.connection, letter, "replayed", by)
        return f"Put back on {letter.topic}."
    path = Path(f"{_place_in(lab_inbox, letter, payload)}{REPLAY_SUFFIX}")
    write_atomically(path, payload)
    with outbox.database.write() as connection:
        close(connection, letter, "replayed", by)
    return f"Put in the lab inbox as {path}."


def _place_in(inbox: Path, letter: Letter, payload: bytes) -> Path:
    """A file that is still there unchanged gives the name, so that it keeps its letter."""
    original = (inbox / letter.source).resolve()
    is_there = original.is_relative_to(inbox.resolve()) and original.is_file()
    if is_there and original.stat().st_size == len(payload) and original.read_bytes() == payload:
        return original
    return inbox / _site_folder(letter) / f"replayed-{letter.id}"


def _site_folder(letter: Letter) -> str:
    """A subfolder names the site, and so decides which codes and calibration apply."""
    if letter.source in ("fhir", "poll"):
        return letter.source
    folders = PurePath(letter.source).parent.parts
    return folders[0] if folders and folders[0].strip("./\\") else ""
