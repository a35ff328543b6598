"""The console service: a stage that stores results, and the web server that shows them."""

from functools import partial

from hemastream.runtime.http import serve_http
from hemastream.runtime.service import Service
from hemastream.runtime.stage import sink
from hemastream_services.console.laboratory import Laboratory
from hemastream_services.console.settings import ConsoleSettings
from hemastream_services.console.store import ready
from hemastream_services.console.store.sink import store
from hemastream_services.console.web.app import create_app
from hemastream_services.console.web.context import Console
from hemastream_services.resources import Resources
from hemastream_services.settings import Settings, load_settings


def build(settings: ConsoleSettings, resources: Resources) -> Service:
    console = Console(settings, ready(resources), Laboratory.of(all_settings(resources)))
    serve = partial(
        serve_http,
        app=create_app(console),
        host=settings.host,
        port=settings.port,
        certificate=settings.certificate,
        private_key=settings.private_key,
    )
    return Service(
        stages={"console": sink(store, after_commit=console.watch.wake)},
        workers={"console-web": serve, "console-changes": console.watch.run},
    )


def all_settings(resources: Resources) -> Settings:
    """The demo is deaf to the site's settings, so that it can never reach a real inbox."""
    if (resources.data_dir / "demo-only").exists():
        return Settings.model_construct(data_dir=resources.data_dir)
    return load_settings()
