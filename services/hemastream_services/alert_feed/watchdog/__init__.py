"""The `monitor` runs the `checks`, groups their faults into `outages`, and reports those."""
