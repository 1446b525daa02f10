"""Starting a data repository, and adding tables to it."""
