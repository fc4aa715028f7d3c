"""Offline variants: which each photo gets, and how albumentations makes them with boxes that follow."""
