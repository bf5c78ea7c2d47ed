"""A blind reader study: drawing its page and key, and reading the readers' files."""
