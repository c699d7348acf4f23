"""Is a guest, or a probe on a guest, ready to run?"""
