"""Watched folders: files are listed, queued, followed as they grow, and read into messages."""
