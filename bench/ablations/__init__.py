"""Ablations: which variants of a method to run, read from TOML."""
