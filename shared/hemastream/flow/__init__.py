"""Flow cytometry, from a cytometer's files to a report."""
