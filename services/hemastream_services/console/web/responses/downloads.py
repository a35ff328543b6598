"""Answers that are files rather than pages of the console."""

import io
from collections.abc import Iterable, Iterator
from zipfile import ZipFile

from fastapi import Response

# A report has inline styles and pictures. It may run nothing and fetch nothing.
_SANDBOX_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'; "
    "sandbox allow-same-origin allow-modals"
)


def sandboxed(content: str, media_type: str = "text/html") -> Response:
    return Response(
        content, media_type=media_type, headers={"content-security-policy": _SANDBOX_POLICY}
    )


def attachment(name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{name}"'}


def zipped(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    """Holds one file in memory at a time, however large the archive."""
    pipe = _Pipe()
    with ZipFile(pipe, "w") as archive:
        for name, content in files:
            archive.writestr(name, content)
            yield pipe.drain()
    yield pipe.drain()


class _Pipe(io.RawIOBase):
    """It cannot seek, so `ZipFile` never goes back to what has been sent."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._written += data
        return len(data)

    def drain(self) -> bytes:
        written, self._written = bytes(self._written), bytearray()
        return written
