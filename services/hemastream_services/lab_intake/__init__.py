"""Takes in blood results."""
