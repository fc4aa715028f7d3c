"""Finds copies and related photos. By pixels: features, candidates, verify, search; then copies and groups."""
