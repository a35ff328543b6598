"""`users`: who may use the console."""

import sys
from datetime import timedelta
from typing import Annotated, Literal

import typer

from hemastream.errors import InputError
from hemastream_services.cli.console_store import location_of, open_console, operator, print_rows
from hemastream_services.cli.output import JsonFlag

app = typer.Typer()

Role = Literal["reader", "reviewer", "admin"]
ROLES_HELP = "A reader looks; a reviewer also acknowledges and reviews; an admin also exports."


@app.command()
def add(
    name: str,
    role: Annotated[Role, typer.Option(help=ROLES_HELP)] = "reviewer",
    password: Annotated[
        bool, typer.Option(help="Without a password the user can only hold API tokens.")
    ] = True,
) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    from hemastream_services.console.store.access.users import add_user, hash_password

    password_hash = hash_password(_read_password()) if password else None
    with open_console().database.write() as connection:
        user = add_user(connection, name, role, password_hash, operator())
    typer.echo(f"Added {user.name} as {user.role} in {location_of(connection)}.")


@app.command("list")
def list_(as_json: JsonFlag = False) -> None:
    """List the users."""
    from hemastream_services.console.store.access.users import list_users

    with open_console().database.read() as connection:
        found = list_users(connection)
        rows = ({"name": user.name, "role": user.role, "tokens": count} for user, count in found)
        print_rows(rows, ["name", "role", "tokens"], as_json, connection)


@app.command("password")
def change_password(name: str) -> None:
    """Set a new password, end the user's sessions and API tokens, and lift a lockout."""
    from hemastream_services.console.store.access import throttle, users

    password_hash = users.hash_password(_read_password())
    with open_console().database.write() as connection:
        user = users.find_user(connection, name)
        tokens = users.set_password(connection, user, password_hash, operator())
        throttle.unlock(connection, user.name)
    typer.echo("Password changed.")
    if tokens:
        typer.echo(f"API tokens ended: {tokens}. Make new ones with `hemastream users token`.")


@app.command("role")
def change_role(name: str, role: Annotated[Role, typer.Argument(help=ROLES_HELP)]) -> None:
    """Change a user's role, with effect from their next request."""
    from hemastream_services.console.store.access.users import find_user, set_role

    with open_console().database.write() as connection:
        set_role(connection, find_user(connection, name), role, operator())
    typer.echo("Role changed.")


@app.command()
def token(
    name: str, days: Annotated[int, typer.Option(min=1, max=3650, help="Its lifetime.")] = 365
) -> None:
    """Print a new API token that has the user's role. It is shown only once."""
    from hemastream_services.console.store.access import audit
    from hemastream_services.console.store.access.users import find_user, issue

    with open_console().database.write() as connection:
        user = find_user(connection, name)
        secret = issue(connection, user, "token", timedelta(days=days))
        audit.record(connection, operator(), "issue token", user.name)
    typer.echo(secret)


@app.command()
def revoke(name: str) -> None:
    """End all of a user's sessions, API tokens and login links."""
    from hemastream_services.console.store.access.users import find_user, revoke_all

    with open_console().database.write() as connection:
        count = revoke_all(connection, find_user(connection, name), operator())
    typer.echo(f"Revoked {count}.")


@app.command()
def remove(name: str) -> None:
    """Remove a user. What they did stays in the audit log."""
    from hemastream_services.console.store.access.users import find_user, remove_user

    with open_console().database.write() as connection:
        remove_user(connection, find_user(connection, name), operator())
    typer.echo("Removed.")


@app.command("audit")
def show_audit(
    patient: Annotated[str | None, typer.Option(help="Only about this patient id.")] = None,
    authority: Annotated[
        str | None, typer.Option(help="Who issued the patient id. By default, anyone.")
    ] = None,
    case: Annotated[str | None, typer.Option(help="Only about this case id.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most entries to print.")] = 1000,
    as_json: JsonFlag = False,
) -> None:
    """Print who saw or did what, the newest first."""
    from hemastream_services.console.store import audit_subjects
    from hemastream_services.console.store.access.audit import entries

    if patient and case:
        raise InputError("Give --patient or --case, not both.")
    with open_console().database.read() as connection:
        sought = audit_subjects.subjects_of_case(case) if case else None
        if patient:
            sought = audit_subjects.subjects_of_patient(connection, patient, authority)
        found = list(entries(connection, sought, limit + 1))
        rows = (
            entry | {"about": sought[entry["subject"]] if sought else entry["subject"]}
            for entry in found[:limit]
        )
        print_rows(rows, ["at", "actor", "action", "about"], as_json, connection)
    if len(found) > limit:
        typer.echo(f"These are only the newest {limit:,}. Raise --limit for older ones.", err=True)
    if patient and authority is None and not found:
        typer.echo("A patient who has been erased is found only with --authority.", err=True)


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")
