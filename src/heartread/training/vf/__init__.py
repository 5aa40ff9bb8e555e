"""Training the VF detector."""
