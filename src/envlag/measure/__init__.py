"""The measuring core: a session launches trials within a budget, and a standing says what they show."""
