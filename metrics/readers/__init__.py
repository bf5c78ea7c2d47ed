"""Reports from the files that other tools write."""
