"""The Project panel, and opening and saving."""
