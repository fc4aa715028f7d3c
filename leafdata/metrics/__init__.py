"""The one scorer: matching, average precision and significance."""
