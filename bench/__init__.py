"""The harness: command line, datasets, runs and the drift check."""
