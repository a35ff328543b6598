"""The clinical rules: from patients' values and scores to what somebody should do.

To add a clinical rule, add a `Rule` to `table`, and its row to docs/lab-methods.md.

`table` and `limits` hold the clinical numbers, `rule` says what a rule can test, and `site` adds
a hospital's own. `rulebook` tests the rules, `decisions` picks the action, and `wording` and
`next_steps` put it into sentences. `context` is the table of what earlier counts can change, and
`moving` changes it.
"""
