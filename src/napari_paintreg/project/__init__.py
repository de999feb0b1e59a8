"""The one model of the work, the workspace that edits it, and its file."""
