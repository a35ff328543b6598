"""What each address does: `pages` for people, `api` for programs, and the `lookups` of both."""
