"""Fit the shadow that the members cast (section 2.1.2 of the paper)."""
