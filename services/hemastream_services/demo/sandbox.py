"""Where the demo runs: apart from real data, ignoring the settings that could page someone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hemastream.runtime.serving.http import listen
from hemastream.runtime.storage.tables import states
from hemastream_services.app.settings import MetricsSettings, Settings
from hemastream_services.common.resources import Resources
from hemastream_services.console import store
from hemastream_services.console.settings import ConsoleSettings
from hemastream_services.console.store.tables import users
from hemastream_services.lab_intake.settings import IntakeSettings

DEMO_MARKER = "demo-only"
"""A file that says that a data folder has never held real data."""
DEMO_USER = "demo"
LOOPBACK = "127.0.0.1"


@contextmanager
def demo_settings(site: Settings) -> Iterator[Settings]:
    """A data folder that the user names is used only if nothing but the demo has used it."""
    with TemporaryDirectory(prefix="hemastream-demo-") as scratch:
        named = "data_dir" in site.model_fields_set and _holds_no_real_data(site.data_dir)
        folder = site.data_dir if named else Path(scratch)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / DEMO_MARKER).touch()
        yield Settings.model_construct(
            data_dir=folder,
            log_level="error",
            console=ConsoleSettings(port=_free_port(site.console.port)),
            metrics=MetricsSettings(port=_free_port(site.metrics.port or 0)),
            intake=IntakeSettings(mllp_enabled=False),
        )


def silence_any_demo(site: Settings) -> None:
    """Before real use of a folder that the demo had: its alerts page nobody, and its login goes."""
    if (site.data_dir / DEMO_MARKER).exists():
        resources = store.ready(Resources.open("console", site.data_dir))
        with resources.database.write() as connection:
            connection.execute(states.update().values(due_at=None))
            connection.execute(users.delete().where(users.c.name == DEMO_USER))
        (site.data_dir / DEMO_MARKER).unlink()


def _holds_no_real_data(folder: Path) -> bool:
    return (folder / DEMO_MARKER).exists() or not any(folder.glob("*"))


def _free_port(preferred: int) -> int:
    try:
        listener = listen(LOOPBACK, preferred)
    except OSError:
        listener = listen(LOOPBACK, 0)
    with listener:
        return int(listener.getsockname()[1])
