"""The Cradle panel."""
