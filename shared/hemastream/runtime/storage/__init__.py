"""What is kept on disk: the database, its tables, the outbox and the event store."""
