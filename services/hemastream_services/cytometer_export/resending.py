"""Sends a file that the watcher already knows by its content."""

from datetime import UTC, datetime
from pathlib import Path

from hemastream.flow.cases.identity import identify
from hemastream.flow.fcs import read_keywords
from hemastream_services.common.resources import Resources
from hemastream_services.cytometer_export.messages import tube_messages
from hemastream_services.cytometer_export.settings import ExportSettings


def resend_file(file: Path, settings: ExportSettings, resources: Resources) -> str:
    """Returns the case id that the file's present name gives."""
    name = settings.name_of(file, resources.data_dir)
    # From the path first, so that an oversized file is refused unread.
    case_id = identify(read_keywords(file), name, settings).case_id
    for message in tube_messages(settings, name, file.read_bytes(), datetime.now(UTC)):
        resources.outbox.publish(message)
    return case_id
