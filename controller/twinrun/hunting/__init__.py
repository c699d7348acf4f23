"""What must be pinned? This has the plan of a hunt, its search among the sources of variation, and its result."""
