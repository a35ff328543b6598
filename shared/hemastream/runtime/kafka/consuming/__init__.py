"""Faust fetches, the consumer fills a buffer, and positions and losses are recorded."""
