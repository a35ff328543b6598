"""A validation report: one self-contained page, with every number as CSV and JSON beside it."""

import re
import shutil
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from io import StringIO
from math import isnan
from pathlib import Path

import orjson
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from hemastream.files import write_atomically
from hemastream.tables import write_csv
from hemastream.validation.charts import Chart

FORMAT_VERSION = 1
_ACRONYMS = re.compile(r"\b(?:auroc|apl|mcc)\b")


@dataclass(frozen=True)
class ReportItem:
    """A table, or a chart and the numbers that it draws."""

    name: str
    """Names its files, so it is never a user's text."""
    title: str
    caption: str
    data: pd.DataFrame
    chart: Chart | None = None
    folded: bool = False
    """A long table opens on a click."""


@dataclass(frozen=True)
class Section:
    title: str
    exhibits: Sequence[ReportItem]


@dataclass(frozen=True)
class ValidationReport:
    title: str
    facts: Mapping[str, str]
    """What was evaluated, and how."""
    summary: Mapping[str, object]
    """The headline figures, as `--json` prints them."""
    sections: Sequence[Section]
    warnings: Sequence[str] = ()
    written_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    def __iter__(self) -> Iterator[ReportItem]:
        return (exhibit for section in self.sections for exhibit in section.exhibits)

    def __getitem__(self, name: str) -> ReportItem:
        return {exhibit.name: exhibit for exhibit in self}[name]

    def html(self) -> str:
        environment = Environment(
            loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
        )
        environment.filters.update(image=_image, columns=readable_columns)
        page = environment.get_template("report.html.jinja")
        return page.render(report=self, version=version("hemastream"))

    def write(self, folder: Path) -> Path:
        """Write the page, and return its path. An earlier report in the folder is replaced."""
        figures = folder / "report-figures"
        if figures.exists():
            shutil.rmtree(figures)
        figures.mkdir(parents=True)
        for exhibit in self:
            text = StringIO(newline="")
            write_csv(text, list(exhibit.data.columns), _rows(exhibit.data))
            # The byte order mark tells Excel that this is UTF-8.
            (figures / f"{exhibit.name}.csv").write_bytes(text.getvalue().encode("utf-8-sig"))
            if exhibit.chart:
                (figures / f"{exhibit.name}.svg").write_bytes(exhibit.chart.svg.encode())
        write_atomically(folder / "report.json", self._json())
        write_atomically(folder / "report.html", self.html().encode())
        return folder / "report.html"

    def _json(self) -> bytes:
        document = {
            "format_version": FORMAT_VERSION,
            "title": self.title,
            "written_at": self.written_at,
            "facts": self.facts,
            "summary": self.summary,
            "figures": {
                exhibit.name: {
                    "title": exhibit.title,
                    "columns": list(exhibit.data.columns),
                    "rows": _rows(exhibit.data),
                }
                for exhibit in self
            },
        }
        return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def _rows(data: pd.DataFrame) -> list[tuple[object, ...]]:
    return list(zip(*(column.tolist() for _, column in data.round(6).items()), strict=True))


def _image(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + b64encode(chart.svg.encode()).decode()


@dataclass(frozen=True)
class Column:
    heading: str
    values: list[str]
    intervals: list[str]
    numeric: bool

    @property
    def cells(self) -> list[str]:
        return [" ".join(pair).rstrip() for pair in zip(self.values, self.intervals, strict=True)]


def readable_columns(data: pd.DataFrame, names: Sequence[str] = ()) -> list[Column]:
    """The table as a person reads it: `x_low` and `x_high` become an interval after `x`."""
    ends = {f"{name}_{end}" for name in data for end in ("low", "high")}
    columns = []
    for name in names or [name for name in data.columns if name not in ends]:
        values, intervals = [_as_text(cell) for cell in data[name].tolist()], [""] * len(data)
        if f"{name}_low" in data:
            intervals = list(map(_interval, data[f"{name}_low"], data[f"{name}_high"]))
        heading = _ACRONYMS.sub(lambda word: word[0].upper(), name.replace("_", " "))
        heading = heading[:1].upper() + heading[1:]
        columns.append(
            Column(heading, values, intervals, pd.api.types.is_numeric_dtype(data[name]))
        )
    return [column for column in columns if any(column.values)]


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        decimals = 3 if abs(cell) <= 1 else 2 if abs(cell) < 10 else 1
        return "–" if isnan(cell) else f"{cell:,.{decimals}f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def _interval(low: float, high: float) -> str:
    return "" if isnan(low) else f"[{_as_text(low)}, {_as_text(high)}]"


def spread_out(name: str, estimate: Sequence[float]) -> dict[str, float]:
    """A value and its interval as three cells of a row."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
