"""Training across sites that keep their ECGs to themselves."""
