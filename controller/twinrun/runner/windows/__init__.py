"""The parts of the runner that only Windows needs. None of them uses Frida."""
