"""From HL7 v2, FHIR and tables to results in canonical units.

Start with `hemastream.labs.intake.files.read_results`.
"""
