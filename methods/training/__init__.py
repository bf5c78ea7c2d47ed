"""The training loop, with its checkpoints and its distributed form."""
