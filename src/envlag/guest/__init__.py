"""What runs inside an environment: standard library only, Python 3.7 or later."""
