"""The watcher of the cytometers' export folder."""

from functools import partial

from hemastream.flow.fcs import SUFFIXES
from hemastream.flow.fcs.limits import MAX_FILE_BYTES
from hemastream.flow.fcs.spill_evidence import load_kernels
from hemastream.runtime.stages.service import Service
from hemastream.runtime.watching.folder_watch import FolderWatch
from hemastream_services.common.resources import Resources
from hemastream_services.cytometer_export.messages import tube_messages
from hemastream_services.cytometer_export.settings import ExportSettings

MAX_BACKLOG = 128
"""Messages not yet passed on, so that a dropped archive does not fill the log all at once."""


def build(settings: ExportSettings, resources: Resources) -> Service:
    folder = settings.folder_in(resources.data_dir)
    # A configured folder is never created: an empty stand-in would hide a share that is down.
    if settings.folder is None:
        folder.mkdir(parents=True, exist_ok=True)
    # Not with a file in hand, which would be blamed for every kill soon after a start.
    load_kernels()
    shares_store = resources.embedded or settings.shares_event_store
    watch = FolderWatch(
        folder,
        resources.outbox,
        partial(tube_messages, settings, store=resources.event_store if shares_store else None),
        max_bytes=MAX_FILE_BYTES,
        quiet_seconds=settings.quiet_seconds,
        patience_seconds=settings.patience_seconds,
        suffixes=SUFFIXES,
        max_backlog=MAX_BACKLOG,
        room=resources.bulk_room,
        direct=True,
    )
    return Service(workers={"flow-folder": watch.run})
