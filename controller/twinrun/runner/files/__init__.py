"""Lays a run's inputs, collects its outputs, and keeps the user's own files safe meanwhile."""
