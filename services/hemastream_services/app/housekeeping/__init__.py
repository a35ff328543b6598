"""Removing data on request (`erasure`) and by age (`retention`).

Each service removes its own data. Only the runtime's log, and the states that are keyed by
patient, are removed here.
"""
