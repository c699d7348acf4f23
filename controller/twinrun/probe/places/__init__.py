"""Places in the program: their keys, the address files that name them, and how they are resolved for the agent."""
