"""A person's edits to a reading, and the file that keeps them."""
