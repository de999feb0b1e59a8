"""Canvas: find the weave, count its threads, and take it out of a picture."""
