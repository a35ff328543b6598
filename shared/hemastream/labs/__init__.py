"""Routine blood results: reading them, and what they say about acute leukaemia.

Start with `hemastream.labs.model.LabModel`.
"""
