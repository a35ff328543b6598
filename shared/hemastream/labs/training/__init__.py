"""Learning a lab model from a laboratory's own patients.

An `archive` is read as a `cohort`. `recipe` trains and cross-validates the whole model, by fitting
`subtypes`, `gate` and `screen` (on `variants` of each patient), and `tree_conversion` stores them.
"""
