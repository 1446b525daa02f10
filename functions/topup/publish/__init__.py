"""Copies of the tables in a bucket and a warehouse."""
