"""One short file per job: its stages, in order."""
