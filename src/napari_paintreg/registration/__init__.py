"""Align two images of one painting: pose, then refinement, then a verdict."""
