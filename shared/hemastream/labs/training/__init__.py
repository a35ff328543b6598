"""Learning a lab model from a laboratory's own patients.

Start with `cohort.read_cohort`, then `recipe.train` and `recipe.cross_validate`.
"""
