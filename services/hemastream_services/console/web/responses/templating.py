"""The Jinja environment. Everything is escaped unless a filter here vouches for it."""

from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from hemastream.labs.rules.next_steps import next_step_of
from hemastream.labs.values import COLUMNS, FINDINGS
from hemastream_services.console.web.responses import wording

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")


def _time(moment: datetime) -> Markup:
    """The script rewrites it in the reader's time zone."""
    utc = moment.astimezone(UTC)
    tag = Markup('<time datetime="{}">{}</time>')
    return tag.format(utc.isoformat(timespec="seconds"), f"{utc.day} {utc:%b %Y, %H:%M} UTC")


TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(COLUMNS=COLUMNS, FINDINGS=FINDINGS)
TEMPLATES.filters.update(
    next_step=next_step_of,
    words=wording.words,
    finding=wording.finding,
    findings=wording.findings,
    label=wording.label,
    unit=wording.unit,
    number=wording.number,
    percent=wording.percent,
    elapsed=wording.elapsed,
    time=_time,
    markdown=lambda text: Markup(_MARKDOWN.render(text)),
)
