"""`history`: the nights as trends."""
