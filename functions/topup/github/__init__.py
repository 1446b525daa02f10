"""The logic of the workflow. `alert` needs only the standard library, so that it works even when installing fails."""
