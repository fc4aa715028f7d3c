"""What every other package shares: tables, boxes, pictures, recipes and errors."""
