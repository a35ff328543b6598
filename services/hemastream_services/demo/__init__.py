"""The whole system on simulated cases and patients."""
