"""From a probe file to the job that a runner executes."""
