"""The Bands panel."""
