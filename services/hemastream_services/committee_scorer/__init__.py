"""Asks the committee for a diagnosis."""
