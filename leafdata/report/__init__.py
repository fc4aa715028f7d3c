"""Turns scores into tables, pictures and pages."""
