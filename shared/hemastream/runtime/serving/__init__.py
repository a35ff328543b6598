"""Runs the loops of services in a process, and serves their health and their pages."""
