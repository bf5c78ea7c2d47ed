"""Metrics that need a model, or that someone else's program computes. Importing loads no torch."""
