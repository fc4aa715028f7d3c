"""Plans a study's jobs, and runs them on this machine or on a Ray cluster."""
