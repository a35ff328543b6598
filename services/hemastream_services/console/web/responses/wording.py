"""How codes, values and times read on a page."""

from collections.abc import Mapping
from datetime import UTC, datetime

from hemastream.labs.values import FINDINGS, QUANTITIES, describe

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
}


def words(code: str) -> str:
    return WORDS.get(code) or code.replace("_", " ").capitalize()


def label(analyte: str) -> str:
    return _capitalised(QUANTITIES[analyte].label if analyte in QUANTITIES else analyte)


def finding(name: str, value: float) -> str:
    return _capitalised(describe(name, value))


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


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


def percent(share: float) -> str:
    """A model is never certain, so rounding must not say that it is."""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def elapsed(since: datetime) -> str:
    minutes = int((datetime.now(UTC) - since).total_seconds() // 60)
    if minutes < 1:
        return "under 1 min"
    hours, days = minutes // 60, minutes // 1440
    if days >= 2:
        return f"{days} days"
    return f"{hours} h {minutes % 60} min" if hours else f"{minutes} min"
