"""Results are pushed to the `endpoint`, or fetched by the `poller` through the `client`."""
