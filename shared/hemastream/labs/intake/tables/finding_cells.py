"""Findings in a table with one row per patient: under their own heading, or in words."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from hemastream.labs.intake.vocabulary import findings
from hemastream.labs.intake.vocabulary.site import IGNORE, Site
from hemastream.tables import Table
from hemastream.tables.numbers import MISSING
from hemastream_schemas.results import Finding

Stated = dict[Finding, bool]

_COMMENT = re.compile(
    r"(?<![a-z])([ck]omment(s|ar|are|aires?|arios?)?|remar(k|que)s?|notes?|bemerkung(en)?"
    r"|morpholog\w+|smear|film|frottis|ausstrich|interpretation|quality|condition)(?![a-z])"
)


def is_comment_heading(heading: str) -> bool:
    """A column such as `Blasts on smear (%)` holds numbers, not comments."""
    text = heading.casefold()
    return bool(_COMMENT.search(text)) and not re.search("[%/]|blast|promyel", text)


def comment_columns(cells: Table, site: Site) -> list[int]:
    """A status may say "clotted" too."""
    return [
        at
        for at, heading in enumerate(cells.headings)
        if is_comment_heading(heading) or heading.casefold().endswith("status")
        if site.codes.get(heading.casefold()) != IGNORE
    ]


def auer_columns(cells: Table, site: Site) -> list[int]:
    names = (site.codes.get(heading.casefold(), heading) for heading in cells.headings)
    return [at for at, name in enumerate(names) if findings.is_auer_test([name])]


def stated_in_words(
    cells: Iterable[tuple[int, str]], in_place_of: str = ""
) -> Iterator[tuple[int, Stated]]:
    """The rows whose text holds findings. `in_place_of` is the test that heads the column."""

    @cache
    def read(text: str) -> Stated:
        stated: Stated = {}
        if (seen := findings.auer_rods(text)) is not None:
            stated["Auer_rods"] = seen
        if findings.is_unclottable(text, in_place_of):
            stated["No_clot"] = True
        # LDH is measured on another tube than the counts and clotting tests.
        if in_place_of not in ("LDH", "age") and findings.is_rejection(text):
            stated["Specimen_rejected"] = True
        return stated

    return ((row, stated) for row, text in cells if text and (stated := read(text)))


def auer_answers(cells: list[str]) -> Iterator[tuple[int, bool | None]]:
    """The rows that answer, with None for an answer that is neither yes nor no."""
    answers = {text: findings.presence(text.removesuffix(".0")) for text in set(cells)}
    for row, text in enumerate(cells):
        if answers[text] is not None or text.casefold() not in MISSING:
            yield row, answers[text]
