"""The console service: a stage that stores results, and the web server that shows them."""

from hemastream.runtime.service import Service
from hemastream.runtime.stage import sink
from hemastream_services.console.settings import ConsoleSettings
from hemastream_services.console.store import ready
from hemastream_services.console.store.sink import store
from hemastream_services.resources import Resources


def build(settings: ConsoleSettings, resources: Resources) -> Service:
    ready(resources)
    return Service({"console": sink(store)})
