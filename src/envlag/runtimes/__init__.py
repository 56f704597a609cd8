"""A lock as an image or a folder, and one trial in it."""
