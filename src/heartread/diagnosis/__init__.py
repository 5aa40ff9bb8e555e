"""Measurements, diagnoses and their evidence, from resting ECGs."""
