"""The fastest settings: what may be varied, the search over it, and what to paste. All pure."""
