"""Makes each case's overview, and asks the committee for a diagnosis."""
