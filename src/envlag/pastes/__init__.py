"""Environments as people paste them: lists of packages, lock files, and issues that hold either."""
