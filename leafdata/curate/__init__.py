"""Decides which photos are kin, which are used, where they go and how they are varied."""
