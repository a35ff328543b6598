"""From stored values to the levels and summaries that the model reads."""
