"""Durable delivery to the outside, for pages and for reports.

A stage puts a row in its service's `queue`, and a `sender` offers it until the channel takes it.
"""
