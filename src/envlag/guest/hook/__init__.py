"""This folder is put on a trial's PYTHONPATH, so each of the scenario's own processes loads it."""
