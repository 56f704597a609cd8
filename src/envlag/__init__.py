"""Is it really slower over there, which difference causes it, and what should change?

The supported interface is the command line and its JSON output. Every module here is internal.
"""
