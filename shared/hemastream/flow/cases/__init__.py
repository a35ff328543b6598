"""Which files belong together as one case."""
