"""Samples to verdicts, as pure functions."""
