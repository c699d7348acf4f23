"""Takes runs on guests."""
