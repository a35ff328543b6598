"""From HL7 v2, FHIR and tables to results in canonical units, in the order that data takes.

`files` recognises the format. `hl7`, `fhir` and `tables` read it. `results` turns what they read
into checked, dated values, and `accounting` records what became of each. `vocabulary` holds the
tests, units and words that all of them know: add a unit in `vocabulary/units.py`.
`redaction` takes names out of input that is kept unread.
"""
