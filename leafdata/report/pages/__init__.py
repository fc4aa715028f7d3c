"""The HTML pages of `audit`, `check` and `dedupe`, and the templates of every page."""
