"""The order-matcher stage, which brings orders, cases and blood counts together.

Its state is keyed by number. `book` keeps the orders that bear a number, `matching` picks the one
for each sample with that id, and `stage` tells the composer. Only an order that has met its case
asks aipal-scorer for a count, so the rest of a hospital's orders never touch the path of an alert.
"""
