"""What lies on napari's canvas, and how it follows the project."""
