"""Errors, files and settings, which all four packages use."""
