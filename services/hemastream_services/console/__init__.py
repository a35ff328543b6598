"""The web console, and the stored results behind it."""
