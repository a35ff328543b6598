"""What every service is given: a base for its settings, resources, requests to remove data."""
