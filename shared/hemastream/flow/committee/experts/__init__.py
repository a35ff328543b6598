"""Step 2: `abc_analysis` picks populations, and `fitting` trains the `expert_set` on them."""
