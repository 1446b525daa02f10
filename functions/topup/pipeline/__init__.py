"""One run. `steps` holds the five steps; the rest is what they do for each table."""
