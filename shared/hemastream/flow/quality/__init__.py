"""Quality control (L0): telling a bad tube from a sick patient."""
