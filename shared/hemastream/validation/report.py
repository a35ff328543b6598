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
from typing import Any

import orjson
import pandas as pd

from hemastream.files import write_atomically
from hemastream.presentation.templates import templates_of
from hemastream.presentation.text import capitalised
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
class ValidationReport:
    title: str
    facts: Mapping[str, str]
    """What was evaluated, and how."""
    headline_figures: Mapping[str, object]
    sections: Mapping[str, Sequence[ReportItem]]
    """By title."""
    warnings: Sequence[str] = ()
    written_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def summary(self) -> dict[str, object]:
        """What `--json` prints."""
        return {
            "format_version": FORMAT_VERSION,
            **self.headline_figures,
            "warnings": self.warnings,
        }

    def __iter__(self) -> Iterator[ReportItem]:
        return (item for items in self.sections.values() for item in items)

    def __getitem__(self, name: str) -> ReportItem:
        return {item.name: item for item in self}[name]

    def html(self) -> str:
        environment = templates_of(__package__)
        environment.filters.update(image=_image, columns=readable_columns)
        page = environment.get_template("report.html")
        return page.render(report=self, version=version("hemastream"))

    def write(self, folder: Path) -> Path:
        """Write the page, and return its path. An earlier report in the folder is replaced."""
        figures = folder / "report-figures"
        if figures.exists():
            shutil.rmtree(figures)
        figures.mkdir(parents=True)
        for item in self:
            text = StringIO(newline="")
            write_csv(text, list(item.data.columns), _rows(item.data))
            # The byte order mark tells Excel that this is UTF-8.
            (figures / f"{item.name}.csv").write_bytes(text.getvalue().encode("utf-8-sig"))
            if item.chart:
                (figures / f"{item.name}.svg").write_bytes(item.chart.svg.encode())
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
                item.name: {
                    "title": item.title,
                    "columns": list(item.data.columns),
                    "rows": _rows(item.data),
                }
                for item in self
            },
        }
        return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def _rows(data: pd.DataFrame) -> list[tuple[object, ...]]:
    return list(zip(*(column.tolist() for _, column in data.round(6).items()), strict=True))


def _image(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + b64encode(chart.svg.encode()).decode()


@dataclass(frozen=True)
class ReadableColumn:
    heading: str
    values: list[str]
    intervals: list[str]
    numeric: bool

    @property
    def cells(self) -> list[str]:
        return [" ".join(pair).rstrip() for pair in zip(self.values, self.intervals, strict=True)]


def readable_columns(data: pd.DataFrame, names: Sequence[str] = ()) -> list[ReadableColumn]:
    """The table as a person reads it: `x_low` and `x_high` become an interval after `x`."""
    ends = {f"{name}_{end}" for name in data for end in ("low", "high")}
    columns = []
    for name in names or [name for name in data.columns if name not in ends]:
        values, intervals = [_as_text(cell) for cell in data[name].tolist()], [""] * len(data)
        if f"{name}_low" in data:
            intervals = list(map(_interval, data[f"{name}_low"], data[f"{name}_high"]))
        heading = _ACRONYMS.sub(lambda word: word[0].upper(), name.replace("_", " "))
        numeric = pd.api.types.is_numeric_dtype(data[name])
        columns.append(ReadableColumn(capitalised(heading), values, intervals, numeric))
    return [column for column in columns if any(column.values)]


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        decimals = 3 if abs(cell) <= 1 else 2 if abs(cell) < 10 else 1
        return "–" if isnan(cell) else f"{cell:,.{decimals}f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def _interval(low: float, high: float) -> str:
    return "" if isnan(low) else f"[{_as_text(low)}, {_as_text(high)}]"


def with_interval(name: str, estimate: Sequence[float]) -> dict[str, float]:
    """A value and its interval as three cells of a row."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))


def estimate_in(row: Mapping[Any, Any], name: str) -> dict[str, float | None]:
    """The three cells that `with_interval` made, for JSON, which has no NaN."""
    cells = {"value": row[name], "low": row[f"{name}_low"], "high": row[f"{name}_high"]}
    return {key: None if isnan(cell) else cell for key, cell in cells.items()}
