"""Records what a run had around it, which may explain why two runs differ."""
