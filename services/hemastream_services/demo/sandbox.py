"""Where the demo runs: apart from real data, and deaf to settings that could page someone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hemastream.runtime.http import listen
from hemastream_services.console.settings import ConsoleSettings
from hemastream_services.hosting import DEMO_MARKER
from hemastream_services.lab_intake.settings import IntakeSettings
from hemastream_services.settings import MetricsSettings, Settings

LOOPBACK = "127.0.0.1"


@contextmanager
def demo_settings(site: Settings) -> Iterator[Settings]:
    """A data folder that the user names is used only if nothing but the demo has used it."""
    with TemporaryDirectory(prefix="hemastream-demo-") as scratch:
        named = "data_dir" in site.model_fields_set and _is_spare(site.data_dir)
        folder = site.data_dir if named else Path(scratch)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / DEMO_MARKER).touch()
        yield Settings.model_construct(
            data_dir=folder,
            log_level="warning",
            console=ConsoleSettings(port=_free_port(site.console.port)),
            metrics=MetricsSettings(port=_free_port(site.metrics.port or 0)),
            intake=IntakeSettings(mllp_enabled=False),
        )


def _is_spare(folder: Path) -> bool:
    return (folder / DEMO_MARKER).exists() or not any(folder.glob("*"))


def _free_port(preferred: int) -> int:
    try:
        listener = listen(LOOPBACK, preferred)
    except OSError:
        listener = listen(LOOPBACK, 0)
    with listener:
        return int(listener.getsockname()[1])
