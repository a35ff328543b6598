"""Writes each case's report."""
