"""Is it really slower over there, which difference causes it, and what should change?

The names in `__all__` are the whole Python API. Every module here is internal.
"""

from envlag.api import advise, compare, doctor, run, show, why
from envlag.model.errors import EnvlagError as Error

__all__ = ["Error", "advise", "compare", "doctor", "run", "show", "why"]
