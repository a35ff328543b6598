"""What `labs train` reports: a `comparison` with the model in use, then the model `card`."""
