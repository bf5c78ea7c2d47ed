"""IU-Xray."""
