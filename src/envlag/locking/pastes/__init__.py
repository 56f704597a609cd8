"""Locks a paste as nearly as this platform and these channels allow, with a note for every change."""
