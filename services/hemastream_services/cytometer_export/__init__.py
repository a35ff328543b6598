"""Streams the files that a cytometer writes."""
