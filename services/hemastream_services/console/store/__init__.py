"""The console's tables, and everything that reads or writes them. It imports no web framework.

The `sink` writes messages to the `tables`; `labs`, `flow`, `dead_letters` and `patient_record` read
them; `erasure` removes them. `access` holds the users and the audit log.
"""

from pathlib import Path

from hemastream_services.common.resources import Resources

MIGRATIONS = Path(__file__).with_name("migrations")


def ready(resources: Resources) -> Resources:
    """Given the console's resources, bring its tables up to date."""
    resources.migrate(MIGRATIONS)
    return resources
