"""Flow cytometry: `cases` with their reports, taking `reviews`, and the `review_log`."""
