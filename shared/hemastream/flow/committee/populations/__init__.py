"""Step 1: the parent `gate`, the `alpods` trees within it, and their nodes' `shares` as `features`.

`reference_density` finds cells that the controls lack, for the gate and for the novelty checks.
"""
