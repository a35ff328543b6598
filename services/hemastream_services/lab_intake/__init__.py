"""Receives blood results, and publishes them for scoring.

1. `mllp`, `fhir` and `files` receive a delivery: an HL7 frame, a FHIR document or a file.
2. `publisher` has it read, and commits its results, dead letters and ledger (see `store`).
3. `feeds` adds the ledgers up for each sender, and reports a sender whose values are unusable.
"""
