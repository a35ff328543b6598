"""Raises, escalates and delivers alerts."""
