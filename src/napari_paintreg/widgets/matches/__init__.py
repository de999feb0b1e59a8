"""The Matches panel."""
