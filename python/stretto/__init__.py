"""Stretto compiles and runs JAX programs. Once it is installed, JAX uses it in place of its CPU back end."""

import functools

from stretto._plan import Plan, plan

__all__ = ["PLATFORM", "Plan", "initialize", "plan"]

PLATFORM = "stretto"


@functools.cache
def initialize() -> None:
    """Registers Stretto with JAX. JAX calls this by itself."""
    from stretto import _registration  # Importing JAX takes a second, which the command line need not pay.

    _registration.register()
