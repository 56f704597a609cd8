"""One folder for each thing that envlag does: its stages, its answer and its view."""
