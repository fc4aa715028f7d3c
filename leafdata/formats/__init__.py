"""Reads the folders that users bring and writes standard datasets, a module to a format."""
