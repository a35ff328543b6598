"""The embedded runner: a durable log in the database, with nothing else to install."""
