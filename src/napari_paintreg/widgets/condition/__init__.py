"""The Condition panel."""
