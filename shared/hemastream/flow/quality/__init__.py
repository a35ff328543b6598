"""Quality control (L0): telling a bad tube from a sick patient.

`control` learns what is usual, from `brightness` and the `strangeness` of `tiles`, within `limits`.
`checks` lists what makes a finding: add a new check there, and its numbers to `limits`.
"""
