"""The committee of ALPODS experts (L1 to L3), and how far to trust it."""
