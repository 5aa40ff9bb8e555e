"""Training the AF detector."""
