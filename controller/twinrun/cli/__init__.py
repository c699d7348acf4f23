"""The command line. Each file reads one command's arguments, calls the API, and hands the result to its view."""
