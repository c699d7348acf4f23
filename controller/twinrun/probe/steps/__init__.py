"""The steps that drive a program: their keys, and how they are resolved for a runner."""
