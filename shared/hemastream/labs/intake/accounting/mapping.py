"""The settings that would map the codes and units that a sender's values were left out for.

A code's line is ready to paste, as its name and unit both point to the test. A unit is never
guessed: each one that it could be is offered as a comment, for a person to choose from.
"""

from collections.abc import Iterable, Iterator

import orjson

from hemastream.labs.intake.vocabulary.site import Site, Sites, site_for
from hemastream.labs.intake.vocabulary.units import UNITS, conversion
from hemastream_schemas.feeds import Feed, Tally

_USUAL_UNITS = (
    *("10^9/L", "/uL", "10^4/uL", "g/L", "g/dL", "mg/dL", "mg/L", "mmol/L", "fL", "U/L"),
    *("ukat/L", "%", "fraction", "s", "INR", "years", "months", "days"),
)

_Entry = tuple[str, str, list[str]]
"""A table of the site, a key in it, and the lines for that key."""


def settings_for(feeds: Iterable[Feed], sites: Sites) -> str:
    """TOML, with each table and key once. Empty if these sites leave nothing to map."""
    names = {name.casefold(): name for name in sites}
    tables: dict[str, dict[str, list[str]]] = {}
    for feed in feeds:
        # A new site would not inherit the time zone and authority of `default`.
        name = names.get(feed.sender.casefold()) or names.get("default", "default")
        for tally in feed.tallies:
            for table, key, lines in _entries(tally, site_for(sites, name)):
                heading = f"[intake.sites.{_quoted(name)}.{table}]"
                tables.setdefault(heading, {}).setdefault(key.casefold(), lines)
    return "\n\n".join(
        "\n".join([heading, *(line for lines in keys.values() for line in lines)])
        for heading, keys in sorted(tables.items())
    )


def _entries(tally: Tally, site: Site) -> Iterator[_Entry]:
    label, test = tally.code or tally.name, tally.test
    is_unmapped = tally.fate == "unknown_code" and label.casefold() not in site.codes
    if label and is_unmapped and not test:
        written = _comment(f"Name its test. {tally.name} {tally.unit}")
        yield "codes", label, [f'# {_quoted(label)} = "?"  {written}']
    if not label or test not in UNITS:
        return
    mapped = site.test_named(label) if label.casefold() in site.codes else None
    if is_unmapped:
        written = _comment(f"{tally.name} {tally.unit}")
        yield "codes", label, [f"{_quoted(label)} = {_quoted(test)}  {written}"]
    elif tally.fate == "no_unit" and not (mapped and mapped.unit):
        choices = [f"{test} ({unit})" for unit in _usual_units(test)]
        yield "codes", label, _choice(f"{test} came without a unit.", label, choices)
    elif (
        tally.fate == "unknown_unit" and tally.unit and not conversion(test, site.unit(tally.unit))
    ):
        why = f"{test} came in an unknown unit."
        yield "units", tally.unit, _choice(why, tally.unit, _usual_units(test))


def _usual_units(test: str) -> list[str]:
    """One spelling for each different way to read the test."""
    spellings = {conversion(test, unit): unit for unit in reversed(_USUAL_UNITS)}
    return [
        unit for unit in _USUAL_UNITS if (way := conversion(test, unit)) and spellings[way] == unit
    ]


def _choice(why: str, key: str, values: Iterable[str]) -> list[str]:
    options = (f"# {_quoted(key)} = {_quoted(value)}" for value in values)
    return [_comment(f"{why} Remove the # from the line that is true."), *options]


def _quoted(text: str) -> str:
    """TOML's basic string, with all escaped that a terminal or a page would not show."""
    escaped = orjson.dumps(text).decode()
    return "".join(char if char.isprintable() else f"\\U{ord(char):08X}" for char in escaped)


def _comment(text: str) -> str:
    return "# " + "".join(char if char.isprintable() else " " for char in text).strip()
