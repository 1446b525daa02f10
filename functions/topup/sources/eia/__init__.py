"""The EIA API v2. `source` ties the rest together."""
