"""What two sides differ in, and mixes of the two."""
