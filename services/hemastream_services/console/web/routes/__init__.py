"""What each address does.

`login`, `labs`, `cases` and `status` are for people, and `api` for programs. Both use `lookups`,
and a form calls the API's function for the same action.
"""
