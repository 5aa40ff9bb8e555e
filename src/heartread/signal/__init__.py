"""Filtering, resampling and windowing: the only copy, for training and inference alike."""
