"""What can safely be read of a file that is still being appended to."""

from codecs import BOM_UTF16_LE

from hemastream.labs.intake.fhir.bundle import is_json
from hemastream.labs.intake.hl7.syntax import is_hl7, split_messages
from hemastream.tables.workbook import is_workbook


def complete_part(content: bytes) -> bytes:
    """A table's finished lines, or the HL7 messages that another has begun to follow."""
    if is_json(content) or is_workbook(content):
        return b""
    if is_hl7(content):
        return b"".join(split_messages(content)[:-1])
    ends = (b"\n\0", b"\r\0") if content.startswith(BOM_UTF16_LE) else (b"\n", b"\r")
    return max((b"".join(content.rpartition(end)[:2]) for end in ends), key=len)
