"""What each table holds, apart from any file format."""
