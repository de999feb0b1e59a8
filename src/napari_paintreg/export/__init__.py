"""Everything that is handed on from a project."""
