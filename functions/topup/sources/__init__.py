"""Where rows come from. A source plans, yields batches and remembers how far it got; it knows nothing of storage."""
