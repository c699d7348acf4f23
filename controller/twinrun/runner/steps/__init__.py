"""Drives a running program through the steps of its workload."""
