"""The broker: its settings, the connection to it, its topics and its groups' offsets."""
