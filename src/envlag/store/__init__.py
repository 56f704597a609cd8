"""Runs, the cache and bundled files on disk."""
