"""Plans, runs and scores jobs: one for each model, fold and seed."""
