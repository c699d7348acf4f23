"""Which outcomes can a program have? This has the plan of a sweep, its rules and its result."""
