"""Training the QRS detector."""
