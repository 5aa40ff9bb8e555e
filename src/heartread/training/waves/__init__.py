"""Training the delineator."""
