"""The tables and charts: subtype `performance`, `alerting`, `distributions`, `explanations`."""
