"""Lets an instrumented script run alone wherever envlag is installed. A trial loads its own copy instead."""

from envlag.guest.hook.envlag_trial import *  # noqa: F403
from envlag.guest.hook.envlag_trial import __all__ as __all__
