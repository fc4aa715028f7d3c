"""The store: one movable folder with a database, pictures, a cache and runs."""
