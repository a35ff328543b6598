"""Flow cytometry: `cases` with their reports, and people's `reviews` of them."""
