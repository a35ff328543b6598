"""The `sender` takes each notification from the `queue`, through `wording`, to `channels`."""
