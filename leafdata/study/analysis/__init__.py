"""Scores a finished study, and breaks its scores down."""
