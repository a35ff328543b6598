"""Makes each case's overview, asks the committee for a diagnosis, and drafts the report."""
