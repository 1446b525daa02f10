"""The published page, drawn from the run record and the stored tables."""
