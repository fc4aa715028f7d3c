"""A study's results folder: its tables, verdicts, figures, galleries, methods and bundle."""
