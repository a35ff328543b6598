"""Writes each case's report, and sends the signed ones to their receivers."""
