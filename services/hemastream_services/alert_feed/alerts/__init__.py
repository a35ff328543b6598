"""`stage` finds a message's alert in the patient's `state`, and `lifecycle` revises it.

`evidence` says what a score shows and how old it is, and `circumstances` what is known of the
patient. `history` puts changes into words, `notifying` tells the channels, and `merges` moves
alerts between a patient's records.
"""
