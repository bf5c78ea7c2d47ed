"""The methods themselves, one module or folder each."""
