"""The Tone panel."""
