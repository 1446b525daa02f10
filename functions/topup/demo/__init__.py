"""Two weeks of runs on generated data, through the real code."""
