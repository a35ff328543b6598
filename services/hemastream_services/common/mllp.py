"""MLLP, the framing of HL7 v2 messages on a TCP connection."""

from dataclasses import dataclass, field

_START, _END = b"\x0b", b"\x1c"


def framed(message: bytes) -> bytes:
    return _START + message + _END + b"\r"


@dataclass
class Deframer:
    """Finds messages however the network splits and merges them."""

    pending: bytearray = field(default_factory=bytearray)
    """What has come since the last end byte."""

    def feed(self, data: bytes) -> list[bytes]:
        self.pending += data if self.pending else data.lstrip(b"\r\n\0 ")
        if _END not in data:
            return []
        *frames, rest = bytes(self.pending).split(_END)
        self.pending = bytearray(rest.lstrip(b"\r\n\0 "))
        # A second start byte means that the sender gave up on a frame and began again.
        return [frame.rpartition(_START)[2] for frame in frames]
