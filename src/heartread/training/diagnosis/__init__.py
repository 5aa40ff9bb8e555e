"""Training the networks that diagnose resting ECGs."""
