"""Everything under `data/` and `metadata/`. Nothing else writes there."""
