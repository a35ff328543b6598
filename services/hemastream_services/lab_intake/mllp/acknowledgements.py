"""The acknowledgements that a frame of HL7 asks for (HL7 v2.5.1, sections 2.9 and 2.10.3)."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from typing import Literal, NamedTuple

from hemastream.labs.intake.hl7.syntax import Segment

AckCode = Literal["A", "E", "R"]
"""Accept, error or reject."""

_USUAL_MARKS = "|^~\\&"
# HL7's table 0155: always, never, on an error, on success.
_ACKNOWLEDGED = {"AL": "AER", "NE": "", "ER": "ER", "SU": "A"}
_BATCH_HEADER = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])\s*((?:FHS|BHS)[^\w\s]{4}[^\r\n]*)")
_TRAILERS = {"FHS": "FTS", "BHS": "BTS"}


class Receipt(NamedTuple):
    """How one message fared."""

    header: Segment | None
    ack: AckCode
    reason: str = ""


def batch_headers(start: bytes) -> list[Segment]:
    """The FHS and BHS segments, if the start of a frame has them."""
    found = {}
    for line in _BATCH_HEADER.findall(start.partition(b"MSH")[0]):
        text = line.decode(errors="replace")
        name, *fields = text.split(text[3])
        found[name] = Segment([name, text[3], *fields], text[3:8])
    return [found[name] for name in _TRAILERS if name in found]


def codes_asked_for(header: Segment, ack: AckCode) -> list[str]:
    """MSH-15 asks for a commit acknowledgement, and MSH-16 for the application's."""
    commit, application = (_ACKNOWLEDGED.get(header.text(n).upper()) for n in (15, 16))
    # A sender that waits for an answer sends nothing more, so a blank never means silence.
    if application is None:
        application = "" if ack in (commit or "") else "AER"
    if commit is None:
        commit = "" if ack in application else "AER"
    codes = [f"C{ack}"] if ack in commit else []
    refused_already = bool(codes) and ack != "A"
    return codes + ([f"A{ack}"] if ack in application and not refused_already else [])


@dataclass(frozen=True)
class Acknowledger:
    frame: bytes
    now: datetime
    enhanced: bool
    """Whether MSH-15 and MSH-16 count. Otherwise each message gets one answer."""

    def to_message(self, receipt: Receipt) -> list[bytes]:
        return [_encoded(lines) for lines in self._acknowledgements(receipt, 0)]

    def to_batch(self, headers: Sequence[Segment], receipts: Sequence[Receipt]) -> bytes:
        """A batch of acknowledgements, whose headers refer to the sender's in field 12."""
        answers = [
            answer
            for number, receipt in enumerate(receipts)
            for answer in self._acknowledgements(receipt, number)
        ]
        lines = [line for answer in answers for line in answer]
        for header in reversed(headers):
            ids = self._control_id(header.name), header.raw(11)
            opening = _line(header, [*self._reply_to(header, header.name), "", "", *ids])
            count = len(answers) if header is headers[-1] else 1
            lines = [opening, *lines, _line(header, [_TRAILERS[header.name], str(count)])]
        return _encoded(lines)

    def _acknowledgements(self, receipt: Receipt, number: int) -> Iterator[tuple[str, str]]:
        header = receipt.header or Segment([], _USUAL_MARKS)
        if header.text(9) == "ACK":
            return  # Two systems would answer each other for ever.
        ack = receipt.ack
        kind = header.marks[1].join(filter(None, ("ACK", header.text(9, 2))))
        reason = "".join(" " if char in header.marks else char for char in receipt.reason[:80])
        for code in codes_asked_for(header, ack) if self.enhanced else [f"A{ack}"]:
            msh = [*self._reply_to(header, "MSH"), kind, self._control_id(f"{number} {code}")]
            msh += [header.raw(11) or "P", header.raw(12) or "2.5"]
            if header.raw(15) or header.raw(16):
                msh += ["", "", "NE", "NE"]
            msa = ["MSA", code, header.raw(10), *filter(None, [reason])]
            yield _line(header, msh), _line(header, msa)

    def _reply_to(self, header: Segment, name: str) -> list[str]:
        """The first eight fields, which MSH, BHS and FHS share."""
        route = [header.raw(number) for number in (5, 6, 3, 4)]
        return [name, header.marks[1:], *route, f"{self.now:%Y%m%d%H%M%S%z}", ""]

    def _control_id(self, part: str) -> str:
        return sha256(self._digest + part.encode()).hexdigest()[:20]

    @cached_property
    def _digest(self) -> bytes:
        return sha256(self.frame).digest()


def _line(header: Segment, fields: Iterable[str]) -> str:
    return re.sub("[\x00-\x1f]", " ", header.marks[0].join(fields))


def _encoded(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\r" for line in lines).encode("ascii", errors="replace")
