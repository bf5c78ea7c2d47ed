"""A program in an environment of its own, as a method."""
