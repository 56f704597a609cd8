"""Rounds of trials, within a budget."""
