"""The clinical rules: from patients' values and scores to what somebody should do.

Start with `table`, which lists them.
"""
