"""MIMIC-CXR."""
