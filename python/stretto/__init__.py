"""Stretto compiles and runs JAX programs. Once it is installed, JAX uses it in place of its CPU back end."""

import functools

from stretto._plan import Plan, plan

__all__ = ["PLATFORM", "Plan", "initialize", "plan"]

PLATFORM = "stretto"

_nondeterministic_targets: set[str] = set()


@functools.cache
def initialize() -> None:
    """Registers Stretto with JAX. JAX calls this by itself."""
    from stretto import _registration  # Importing JAX takes a second, which the command line need not pay.

    _registration.register()


def register_nondeterministic(target: str) -> None:
    """Says that the custom call `target` may give other results from run to run.

    A program that calls it then fails to compile under xla_gpu_exclude_nondeterministic_ops.
    """
    if not isinstance(target, str):
        raise TypeError(f"expected the name that the target is registered under, not {type(target).__name__}")
    _nondeterministic_targets.add(target)
