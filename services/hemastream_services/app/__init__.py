"""Puts the services together: settings, catalogue, hosting, metrics and housekeeping."""
