"""Compares the walks of captures, and learns which of their bytes are noise. captures/walks.py decodes them."""
