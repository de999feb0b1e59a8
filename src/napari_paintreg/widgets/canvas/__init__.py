"""The Canvas panel."""
