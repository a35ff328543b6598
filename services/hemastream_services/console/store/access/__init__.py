"""The `users`, the `throttle` on their logins, and the `audit` log of what they did."""
