"""Runs an archive through the scorer and the alert feed, in memory, as if it had come in live.

`archive` reads the files, `timeline` says when each result would have come, `stages` passes it
through the services' own functions, `batching` makes that quick, and `report` counts what was
asked of people.
"""
