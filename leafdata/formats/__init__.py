"""A module for each label format. `source` is what they read from, and `read` puts them to work on a dataset."""
