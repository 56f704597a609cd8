"""`run` and `compare`: is one side slower?"""
