"""From stored values to what the model reads.

`panel` learns the tubes and their scales, and `levels` puts events on them. A `summary` of a tube
is its `sampling` and how its `acquisition` went. `events` pools the samples of many cases.
"""
