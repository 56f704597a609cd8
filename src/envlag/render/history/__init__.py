"""A history in words, and as a page."""
