"""`dead-letters list`, `show`, `replay` and `dismiss`."""

from pathlib import Path
from typing import Annotated

import typer

from hemastream.errors import InputError
from hemastream_services.cli.console_store import audit_command, open_console, operator, print_rows
from hemastream_services.cli.output import JsonFlag, print_error, print_json, printable

app = typer.Typer()

SHOWN_BYTES = 4_000
LetterId = Annotated[str, typer.Argument(metavar="ID", help="A letter's id, or its start.")]


@app.command("list")
def list_(
    closed_too: Annotated[bool, typer.Option("--all", help="Also those that are closed.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the open dead letters, the newest first."""
    from hemastream_services.console.store.dead_letters import IS_OPEN, list_letters

    with open_console().database.read() as connection:
        letters = list_letters(connection) if closed_too else list_letters(connection, IS_OPEN)
        rows = (letter.model_dump(mode="json") | {"about": letter.about} for letter in letters)
        print_rows(rows, ["id", "status", "stage", "about", "reason"], as_json, connection)


@app.command()
def show(
    letter_id: LetterId,
    out: Annotated[Path | None, typer.Option(help="Write the original bytes here.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print why the input was refused, and how it starts."""
    from hemastream_services.console.store.dead_letters import find_letter, payload_of

    with open_console().database.read() as connection:
        letter = find_letter(connection, letter_id)
        payload = payload_of(connection, letter)
    audit_command("view dead letter", letter.subject or letter.id)
    if out:
        out.write_bytes(payload)
    start = payload[:SHOWN_BYTES].decode(errors="replace")
    fields = letter.model_dump(mode="json") | {"bytes": len(payload), "start": start}
    if as_json:
        print_json([fields])
        return
    for name, value in fields.items():
        if value not in (None, ""):
            typer.echo(printable(f"{name}: {value}".replace("\r", "\n")))


@app.command()
def replay(
    letter_ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every open letter.")] = False,
) -> None:
    """Send the input round again, once its cause is mended. If it fails again it is open again."""
    from hemastream_services.app.catalogue import laboratory_of
    from hemastream_services.app.settings import load_settings
    from hemastream_services.console.store import dead_letters as store
    from hemastream_services.console.store.replay import replay as send_again

    if every == bool(letter_ids):
        raise InputError("Give the ids of the letters, or --all.")
    resources, refused = open_console(), False
    with resources.database.read() as connection:
        letters = [store.find_letter(connection, each) for each in letter_ids or ()]
        letters = letters or store.list_letters(connection, store.IS_OPEN)[::-1]
    inbox = laboratory_of(load_settings()).inbox
    for letter in letters:
        try:
            went = send_again(resources.outbox, letter, inbox, operator())
            typer.echo(f"{letter.id[:12]}: {went}")
        except InputError as error:
            print_error(f"{letter.id[:12]}: {error}")
            refused = True
    raise typer.Exit(int(refused))


@app.command()
def dismiss(
    letter_id: LetterId,
    delete: Annotated[bool, typer.Option("--delete", help="Also erase the letter.")] = False,
) -> None:
    """Close a letter that has been dealt with in another way."""
    from hemastream_services.console.store import dead_letters as store

    with open_console().database.write() as connection:
        letter = store.find_letter(connection, letter_id)
        if delete:
            store.delete(connection, letter, operator())
        else:
            store.close(connection, letter, "dismissed", operator())
    typer.echo("Deleted." if delete else "Dismissed.")
