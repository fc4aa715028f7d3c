"""Finds poor photos and faulty labels."""
