"""Training the beat classifier."""
