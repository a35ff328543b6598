"""The console's templates, and the filters that make codes, values and times readable."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import get_args

from fastapi.responses import HTMLResponse
from markdown_it import MarkdownIt
from markupsafe import Markup

from hemastream.labs.rules.next_steps import next_step_of
from hemastream.labs.values import COLUMNS, FINDINGS, QUANTITIES, describe
from hemastream.presentation.templates import templates_of
from hemastream.presentation.text import capitalised
from hemastream_schemas.alerts import AlertOutcome
from hemastream_services.console.store.labs.alerts import known_now
from hemastream_services.console.store.ordering import is_only_listed
from hemastream_services.console.web.responses.trends import tested_in, trends

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
WORDS = {
    "apl_alert": "APL suspected",
    "order_coagulation": "Order coagulation",
    "leukaemia_review": "Review for leukaemia",
    "review_smear": "For the bench",
    "none": "No action",
    "suspected": "APL suspected",
    "not_excluded": "APL not excluded",
    "unlikely": "APL unlikely",
    "apl_confirmed": "APL confirmed",
    "no_model": "No model for this panel",
    "conflict": "Conflicting tubes",
    "undelivered": "Not delivered",
    "superseded": "Not sent",
    "apl": "APL",
    "silent_mode": "Silent mode",
    "too_old": "Old result",
}


def words(code: str) -> str:
    return WORDS.get(code) or code.replace("_", " ").capitalize()


def label(analyte: str) -> str:
    return capitalised(QUANTITIES[analyte].label if analyte in QUANTITIES else analyte)


def finding(name: str, value: float) -> str:
    return capitalised(describe(name, value))


def unit(analyte: str) -> str:
    return QUANTITIES[analyte].unit if analyte in QUANTITIES else ""


def number(value: float) -> str:
    return f"{round(value, 2 if abs(value) < 10 else 1):g}"


def findings(values: Mapping[str, float]) -> list[str]:
    """What was seen in the specimen, or went wrong with it."""
    found = [finding(name, values[name]) for name in FINDINGS if values.get(name)]
    if share := values.get("Promyelocytes_percent"):
        found.insert(0, f"Promyelocytes {number(share)}%")
    return found


def elapsed(since: datetime) -> str:
    minutes = int((datetime.now(UTC) - since).total_seconds() // 60)
    if minutes < 1:
        return "under 1 min"
    hours, days = minutes // 60, minutes // 1440
    if days >= 2:
        return f"{days} days"
    return f"{hours} h {minutes % 60} min" if hours else f"{minutes} min"


def time(moment: datetime) -> Markup:
    """The script rewrites it in the reader's time zone."""
    utc = moment.astimezone(UTC)
    tag = Markup('<time datetime="{}">{}</time>')
    return tag.format(utc.isoformat(timespec="seconds"), f"{utc.day} {utc:%b %Y, %H:%M} UTC")


def dialable(text: str) -> str:
    """The number for a tel: link, or nothing if it is a bleep or the like."""
    is_number = re.fullmatch(r"\+?[\d ()./-]{3,30}", text)
    return re.sub(r"[^\d+]", "", text) if is_number else ""


_FILTERS = (words, label, finding, findings, unit, number, elapsed, time)
_TEMPLATES = templates_of("hemastream_services.console.web")
_TEMPLATES.globals.update(COLUMNS=COLUMNS, FINDINGS=FINDINGS, OUTCOMES=get_args(AlertOutcome))
_TEMPLATES.tests.update(only_listed=is_only_listed)
_TEMPLATES.filters.update(
    {function.__name__: function for function in _FILTERS},
    next_step=next_step_of,
    dialable=dialable,
    tested_in=tested_in,
    trends=trends,
    known_now=known_now,
    markdown=lambda text: Markup(_MARKDOWN.render(text)),
)


def html_page(template: str, status_code: int, /, **values: object) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status_code)
