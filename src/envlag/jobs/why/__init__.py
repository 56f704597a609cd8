"""`why`: which difference makes one side slower, and what undoes it?"""
