"""What differs between two environments, and which difference is the cause."""
