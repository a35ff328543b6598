"""`stage` finds a message's alert in the patient's `state`, and `lifecycle` revises it."""
