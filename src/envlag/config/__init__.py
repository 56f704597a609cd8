"""What the user names, read into environments, matrices and scenarios."""
