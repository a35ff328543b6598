"""The trained parts of the lab model, and the trees that they are made of.

`subtypes` (AIPAL) says which acute leukaemia, `gate` whether that answer can be trusted, and
`screen` whether there is one at all. Each is stored as `trees`, which `tree_evaluator` runs.
Their numbers, with the origin of each, are in `parameters`.
"""
