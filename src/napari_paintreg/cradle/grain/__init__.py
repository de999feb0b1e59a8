"""Separate the wood grain of the members from the painting (section 2.2 of the paper)."""
