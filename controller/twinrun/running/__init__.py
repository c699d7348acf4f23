"""Takes runs on guests. A command describes each run as an `Order`, and gives it to the `Scheduler`."""
