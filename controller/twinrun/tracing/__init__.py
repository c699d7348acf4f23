"""Answers `trace`: where in its code do two runs of a program part?"""
