"""A report for other systems: as `fhir`, as `fcs` files, and as `files` in a folder."""
