"""HL7 v2 as text: messages, segments and fields."""

import re
from dataclasses import dataclass

from hemastream.errors import InputError

MAX_MESSAGE_BYTES = 16 * 2**20
"""Room for a report with an embedded PDF."""
MAX_SEGMENTS = 50_000
ASTM_REFUSAL = "This is ASTM (E1394, LIS2-A2), which is not read. Send HL7 v2 ORU instead."
_LAST_FIELD_READ = 45
_MAX_REPEATS = 100

_START = re.compile(rb"(?:\xef\xbb\xbf)?[\s\x0b]*(?:MSH|FHS|BHS)[^\w\s,;][^\w\s]{2}")
_MESSAGE = re.compile(rb"(?=MSH[^\w\s]{4})")
_HEADER = re.compile(r"MSH([^\w\s])([^\w\s]{2,5})\1")
_FIRST_LINE = re.compile(rb"\s*MSH(.)[^\r\n]*")
_ISO_8859 = re.compile(rb"(?:ISO[ -]?)?8859[/-]([1-9]|1[013-6])")
_ENCODINGS = {
    b"GB 18030-2000": "gb18030",
    b"BIG-5": "big5",
    b"KS X 1001": "euc-kr",
    b"WINDOWS-1252": "cp1252",
    b"CP1252": "cp1252",
}
_ASTM = re.compile(rb"[\s\x02\x05]*\d?H\|[\\@~`][\^!][&\\$~]\|")


def is_astm(data: bytes) -> bool:
    """ASTM E1394, the analysers' protocol that looks much like HL7."""
    return _ASTM.match(data) is not None


def is_hl7(data: bytes) -> bool:
    return _START.match(data) is not None


def split_messages(data: bytes) -> list[bytes]:
    """The messages of a file or a batch."""
    return _MESSAGE.split(data)[1:] or [data]


@dataclass(frozen=True, slots=True)
class Segment:
    fields: list[str]
    """Numbered as in the standard; the name is field 0."""
    marks: str
    """The separators of fields, components and repeats, the escape, and of subcomponents."""

    @property
    def name(self) -> str:
        return self.fields[0]

    def raw(self, number: int) -> str:
        return self.fields[number] if number < len(self.fields) else ""

    def repeats(self, number: int) -> list["Field"]:
        texts = self.raw(number).split(self.marks[2], _MAX_REPEATS)
        return [Field(text, self.marks) for text in texts]

    def field(self, number: int) -> "Field":
        return Field(self.raw(number).partition(self.marks[2])[0], self.marks)

    def text(self, number: int, component: int = 1) -> str:
        raw = self.raw(number)
        if not raw or raw.isalnum():
            return raw if component == 1 else ""
        return self.field(number).text(component)

    def prose(self, number: int) -> str:
        """A whole field as text, with a line for each repeat."""
        text = self.raw(number).replace(self.marks[2], "\n")
        text = (_unescape(text, self.marks) if self.marks[3] in text else text).strip()
        return "" if text == '""' else text


class Field:
    __slots__ = ("_components", "_marks")

    def __init__(self, raw: str, marks: str) -> None:
        self._components = raw.split(marks[1], 12)
        self._marks = marks

    def text(self, component: int = 1, subcomponent: int = 1) -> str:
        if component > len(self._components):
            return ""
        parts = self._components[component - 1].split(self._marks[4], subcomponent)
        text = parts[subcomponent - 1].strip() if subcomponent <= len(parts) else ""
        if text == '""':
            return ""
        return _unescape(text, self._marks).strip() if self._marks[3] in text else text


def _unescape(text: str, marks: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        code = escape[1]
        if code in "FSRET":
            return marks["FSRET".index(code)]
        if code[0] == "X":
            return bytes.fromhex(code[1:]).decode("latin-1").replace("\r", "\n")
        # Of the formatting commands, only a new line changes what the text says.
        return "\n" if code[:3] in (".br", ".sp", ".ce") else ""

    mark = re.escape(marks[3])
    return re.sub(
        rf"{mark}([FSRETHN]|X(?:[0-9A-Fa-f]{{2}})+|\.[a-z]{{2}}[ +\d-]*){mark}", meaning, text
    )


def parse_message(data: bytes) -> list[Segment]:
    """The segments, the first of which is MSH."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise InputError(f"The message is larger than {MAX_MESSAGE_BYTES >> 20} MiB.")
    text = _decode(data).strip().removesuffix("\ufeff").rstrip()
    header = _HEADER.match(text)
    if header is None:
        raise InputError(
            ASTM_REFUSAL if is_astm(data) else "The message does not start with an MSH segment."
        )
    bar = header[1]
    marks = bar + header[2][:4] + "^~\\&"[len(header[2]) :]
    lines = re.split("[\r\n]+", text, maxsplit=MAX_SEGMENTS)
    if len(lines) > MAX_SEGMENTS:
        raise InputError(f"The message has more than {MAX_SEGMENTS:,} segments.")
    segments = [
        Segment(line.split(bar, _LAST_FIELD_READ + 1), marks) for line in _rejoined(lines, bar)
    ]
    segments[0].fields.insert(1, bar)
    return segments


def _decode(data: bytes) -> str:
    """By MSH-18. Ids that differ in their bytes must still differ as text."""
    header = _FIRST_LINE.match(data)
    fields = header[0].split(header[1], 18) if header else []
    declared = fields[17].partition(b"~")[0].strip().upper() if len(fields) > 17 else b""
    part = _ISO_8859.fullmatch(declared)
    encoding = f"iso8859-{part[1].decode()}" if part else _ENCODINGS.get(declared, "utf-8-sig")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _rejoined(lines: list[str], bar: str) -> list[str]:
    """A line ends a segment only if another begins after it: notes hold bare line feeds."""
    segments: list[list[str]] = []
    for line in map(str.strip, lines):
        if line[3:4] == bar:
            segments.append([line])
        else:
            segments[-1].append(line)
    return [" ".join(parts).rstrip() for parts in segments]
