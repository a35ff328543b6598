"""Turns scores into alerts, and pages people about them.

1. `alerts` raises, escalates and retracts each alert. `policy` says who is notified, and when.
2. `delivery` queues the notifications and sends them through `delivery.channels`.
3. `watchdog` reports faults in Hemastream itself through the same channels.
"""
