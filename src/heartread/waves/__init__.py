"""P, QRS and T boundaries and the intervals between them, for Holter and resting ECGs alike."""
