"""Sends reports back to the laboratory's systems.

The `stage` puts them in the `queue`. Each receiver's `sender` takes them to `mllp` or `fhir`, and
tells the console through `receipts`.
"""
