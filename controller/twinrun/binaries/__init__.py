"""What can be learned from an executable file without running it."""
