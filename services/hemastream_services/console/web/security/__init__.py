"""Who may ask: `middleware` checks every request, and `roles` checks each route's role."""
