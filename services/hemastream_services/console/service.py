"""The console service: a stage that stores results, and the web server that shows them."""

from functools import partial

from hemastream.runtime.serving.http import serve_http
from hemastream.runtime.stages.service import Service
from hemastream.runtime.stages.stage import sink
from hemastream_services.common.resources import Resources
from hemastream_services.console.laboratory import Laboratory
from hemastream_services.console.rescoring import rescore_when_models_change
from hemastream_services.console.settings import ConsoleSettings
from hemastream_services.console.store import ready
from hemastream_services.console.store.sink import store
from hemastream_services.console.web.app import create_app
from hemastream_services.console.web.context import Console


def build(settings: ConsoleSettings, laboratory: Laboratory, resources: Resources) -> Service:
    console = Console(settings, ready(resources), laboratory)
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
        workers={
            "console-web": serve,
            "console-changes": console.watch.run,
            "console-rescoring": partial(rescore_when_models_change, resources),
        },
    )
