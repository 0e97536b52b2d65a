"""What JAX finds and calls when it first needs a back end."""

from stretto import initialize

__all__ = ["initialize"]
