"""Whole-process time and peak memory. Run with `./run bench`; docs/performance.md gives the method."""
