"""Join overlapping frames or plates into one image."""
