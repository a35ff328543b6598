"""Validating both methods on a laboratory's own patients: see `labs` and `flow` within."""
