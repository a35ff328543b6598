"""The web server: pages for people, and an API for programs.

A request enters at `app`, passes `security`, is handled in `routes` and answered from `responses`.
`context` holds what they all need, and `live_updates` tells open pages what has changed.
"""
