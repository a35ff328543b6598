"""A feed is one sender on one interface. Each has its `statistics` and its `health`."""
