"""The TEXT segment of a dataset."""

import math

from hemastream.errors import InputError
from hemastream.flow.fcs.limits import MAX_LABEL_CHARACTERS


class Keywords(dict[str, str]):
    """Upper-case keys, and values without surrounding space."""

    @property
    def acquired(self) -> str:
        """The date and time of the run, as the instrument wrote them."""
        written = f"{self.get('$DATE', '')} {self.get('$BTIM', '')}".strip()
        return (written or self.get("$BEGINDATETIME", ""))[:MAX_LABEL_CHARACTERS]

    def integer(self, key: str, default: int | None = None) -> int:
        value = self.number(key, default)
        if value < 0 or value != int(value):
            raise InputError(f"The keyword {key} should be a whole number, and is {value}.")
        return int(value)

    def number(self, key: str, default: float | None = None) -> float:
        text = self.get(key)
        if text:
            return parse_number(text.replace(",", "."), key)
        if default is None:
            raise InputError(f"The file lacks the keyword {key}: it is damaged or incomplete.")
        return default


def parse_number(text: str, key: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) < 1e30:
        raise InputError(f"The keyword {key} should hold a number, and holds {text[:40]!r}.")
    return value


def parse_keywords(segment: bytes) -> Keywords:
    """A doubled delimiter is an empty value after a key, and an escape inside a value."""
    text = segment.decode("utf-8", errors="replace")
    delimiter = text[0]
    fields = iter(text[1:].rstrip("\0 ").split(delimiter))
    values: dict[str, list[str]] = {}
    pieces: list[str] = []
    for key, value in zip(fields, fields, strict=False):
        if key:
            pieces = values[key.strip().upper()] = [value]
        else:
            pieces.append(value)
    return Keywords({key: delimiter.join(value).strip() for key, value in values.items()})
