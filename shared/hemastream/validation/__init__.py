"""Validating both methods on a laboratory's own patients.

`labs` and `flow` run the two studies, and `swarm` lays out the flow cohort's map. Both compute
with `metrics` and `categories`, draw with `charts` and `density`, and return a `report`.
"""
