"""Settings of the service."""

from hemastream_services.section import Section


class ExportSettings(Section):
    pass
