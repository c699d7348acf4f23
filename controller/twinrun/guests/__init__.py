"""The machines that run programs, and how to reach their runners."""
