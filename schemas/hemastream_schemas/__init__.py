"""The messages that Hemastream's services exchange, and the topics that carry them."""
