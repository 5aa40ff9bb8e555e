"""Simulated Holter signal: the waves of thousands of resting ECGs, set to Holter rhythms."""
