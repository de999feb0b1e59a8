"""The Cracks panel."""
