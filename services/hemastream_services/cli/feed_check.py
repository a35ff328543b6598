"""Reads files as the service would, and prints each sender's account."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import typer

from hemastream.errors import InputError
from hemastream.faults import Fault
from hemastream.labs.intake.accounting import feeds
from hemastream.labs.intake.accounting.ledger import LEFT_OUT, Ledger
from hemastream.labs.intake.accounting.mapping import settings_for
from hemastream.labs.intake.files import stream_results
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.intake.vocabulary.site import Sites
from hemastream_schemas.feeds import Feed, Tally
from hemastream_services.cli.output import print_json, print_table, printable

_FAULTS_SHOWN = 10


@dataclass
class Check:
    feeds: list[Feed] = field(default_factory=list)
    faults: dict[str, list[str]] = field(default_factory=dict)
    """By file."""

    @property
    def is_complete(self) -> bool:
        fates = {fate for feed in self.feeds for fate in feed.values} - {"pending"}
        return not self.faults and "used" in fates and fates.isdisjoint(LEFT_OUT)


def check_files(files: Sequence[Path], sites: Sites, origin: str) -> Check:
    check, total, now = Check(), Ledger(), datetime.now(UTC)
    for file in files:
        arrival = Arrival(now)
        faults: list[str] = []
        try:
            outcomes = stream_results(file, sites, arrival, origin)
            faults.extend(str(outcome) for outcome in outcomes if isinstance(outcome, Fault))
        except InputError as error:
            faults.append(str(error))
            feeds.record_refusal(arrival.ledger, origin)
        if faults:
            check.faults[os.fsencode(file).decode(errors="replace")] = faults
        total.values.update(arrival.ledger.values)
        total.parts.update(arrival.ledger.parts)
    for sender, ledger in feeds.by_sender(total).items():
        check.feeds.append(
            feeds.with_ledger(feeds.new_feed("file", sender, now), ledger, now, None)
        )
    return check


def print_check_json(check: Check, sites: Sites) -> None:
    print_json(
        {
            **feed.model_dump(include={"sender", "messages", "rows", "values"}),
            "tallies": [tally.model_dump(exclude={"last_at"}) for tally in feed.tallies],
            "not_seen": feeds.key_tests_not_seen(feed),
            "settings": settings_for([feed], sites),
        }
        for feed in check.feeds
    )
    print_json({"file": file, "faults": faults} for file, faults in check.faults.items())


def print_check(check: Check, sites: Sites) -> None:
    for feed in check.feeds:
        _print_feed(feed)
    for file, faults in check.faults.items():
        more = [f"And {len(faults) - _FAULTS_SHOWN:,} more."] if faults[_FAULTS_SHOWN:] else []
        for fault in (*faults[:_FAULTS_SHOWN], *more):
            typer.echo(printable(f"{file}: {fault}"))
    if settings := settings_for(check.feeds, sites):
        typer.echo(f"\n# {feeds.HOW_TO_PASTE}\n{settings}")
    elif check.is_complete:
        typer.echo("No value of a known test was left out.")
    elif not any("used" in feed.values for feed in check.feeds):
        typer.echo("No value was used, so nothing would be scored.")


def _print_feed(feed: Feed) -> None:
    typer.secho(printable(f"Sender: {feed.sender or 'not named'}"), bold=True)
    typer.echo(" ".join(feeds.describe_totals(feed)))
    if missing := feeds.key_tests_not_seen(feed):
        typer.echo(f"Not seen: {', '.join(missing)}. {feeds.IF_NOT_SEEN}")
    if feed.tallies:
        print_table(("Fate", "Test", "Code", "Name", "Unit", "Values"), map(_row, feed.tallies))


def _row(tally: Tally) -> tuple[object, ...]:
    fate = feeds.FATE_WORDS[tally.fate]
    return fate, tally.test, tally.code, tally.name, tally.unit, f"{tally.count:,}"
