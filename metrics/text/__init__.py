"""Metrics of word overlap, and the cleaning that comes before them."""
