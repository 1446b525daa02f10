"""`series.json`: its models, and loading it with mistakes named by place."""
