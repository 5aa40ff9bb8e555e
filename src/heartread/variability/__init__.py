"""Heart rate variability, from the beats of an analysis or from intervals alone."""
