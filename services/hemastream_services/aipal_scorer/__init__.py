"""Assembles admissions and scores them."""
