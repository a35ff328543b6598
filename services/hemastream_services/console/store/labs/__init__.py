"""Blood results: `alerts` and scores, their `rows` for programs, and the `feeds`."""
