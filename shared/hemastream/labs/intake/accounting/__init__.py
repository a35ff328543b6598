"""A `ledger` says what became of each value, `feeds` adds ledgers up by sender, and `mapping`
suggests the settings that would rescue what was left out.
"""
