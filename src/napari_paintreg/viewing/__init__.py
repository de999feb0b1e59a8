"""Aligned images on a common grid, false colour, and the pictures in which they are compared."""
