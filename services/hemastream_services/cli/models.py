"""`models install`, `list`, `use` and `retire`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hemastream.errors import InputError
from hemastream_services.cli.console_store import audit_command
from hemastream_services.cli.output import JsonFlag, print_json, print_table, printable

if TYPE_CHECKING:
    from hemastream.model_store import ModelStore

BUNDLED = "bundled"
PUBLISHED = "aipal"

app = typer.Typer()
Name = Annotated[str, typer.Argument(help="A model's name, or the start of its hash.")]


@app.command()
def install(
    source: Annotated[str, typer.Argument(help="`aipal`, or a folder written by `train`.")],
    from_dir: Annotated[
        Path | None, typer.Option("--from", help="Read AIPAL's files here, not from the internet.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="By default the folder's name.")] = None,
    use: Annotated[bool, typer.Option("--use", help="Put it into use at once.")] = False,
) -> None:
    """Install the published AIPAL model and use it, or install a model that you trained."""
    from tempfile import TemporaryDirectory

    store = _store()
    if source == PUBLISHED:
        from hemastream.labs import published

        with TemporaryDirectory() as scratch:
            published.install(Path(scratch) / PUBLISHED, from_dir)
            installed = store.install(Path(scratch) / PUBLISHED, name or PUBLISHED)
    elif from_dir:
        raise InputError("--from goes only with `models install aipal`.")
    else:
        installed = store.install(Path(source), name or Path(source).resolve().name)
    typer.echo(printable(f"Installed {installed.name} ({installed.hash[:12]})."))
    if use or source == PUBLISHED:
        store.use(installed)
        audit_command("use model", f"{installed.name} {installed.hash[:12]}")
        typer.echo("It is now in use.")
    else:
        typer.echo(f"To put it into use: hemastream models use {installed.hash[:12]}")


@app.command("list")
def list_models(json: JsonFlag = False) -> None:
    """Show the installed models, and which are in use."""
    from hemastream.labs.model import LabModel
    from hemastream.model_store import Installed

    installed = _store().installed()
    replaced = any(model.in_use for model in installed if model.kind == "labs")
    bundled = Installed(
        kind="labs", name=BUNDLED, hash=LabModel.bundled().file_hash, in_use=not replaced
    )
    models = [bundled, *installed]
    if json:
        print_json(model.model_dump() for model in models)
    else:
        rows = [(m.name, m.kind, m.hash[:12], "yes" if m.in_use else "") for m in models]
        print_table(["Name", "Kind", "Hash", "In use"], rows)


@app.command()
def use(name: Name) -> None:
    """Put a model into use, in place of the lab model or the flow model for its panel."""
    store = _store()
    if name == BUNDLED:
        store.use_bundled()
    else:
        store.use(store.find(name))
    audit_command("use model", name)
    typer.echo(printable(f"{name} is now in use."))


@app.command()
def retire(name: Name) -> None:
    """Take a model out of use. It stays installed, for the reports that name it."""
    store = _store()
    store.retire(store.find(name))
    audit_command("retire model", name)
    typer.echo(printable(f"{name} is no longer in use."))


def _store() -> ModelStore:
    from hemastream.model_store import ModelStore
    from hemastream_services.app.settings import load_settings

    return ModelStore(load_settings().models_dir)
