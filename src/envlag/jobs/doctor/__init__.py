"""`doctor` and `capture`: one look at an environment."""
