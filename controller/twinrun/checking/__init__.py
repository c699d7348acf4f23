"""Does a program agree with itself? This has the plan of a check, its rules and its result."""
