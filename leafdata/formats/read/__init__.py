"""Reads a whole dataset, metadata table or set of predictions, in whichever format it is."""
