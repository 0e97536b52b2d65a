"""The part of `stretto doctor` that needs JAX."""

import platform
from collections import Counter
from collections.abc import Callable

from stretto import PLATFORM

Show = Callable[[str, str], None]


def _examine(show: Show) -> None:
    import jax
    import jaxlib.version
    import numpy as np

    show("versions", f"jax {jax.__version__}, jaxlib {jaxlib.version.__version__}, NumPy {np.__version__}")
    show("compilation cache", jax.config.values["jax_compilation_cache_dir"] or "none")
    default = jax.default_backend()
    show("default platform", default if default == PLATFORM else f"{default}; JAX_PLATFORMS={PLATFORM} changes that")
    devices = jax.devices(PLATFORM)
    kinds = Counter(device.device_kind for device in devices)
    show("Stretto's devices", ", ".join(f"{count} of kind {kind}" for kind, count in kinds.items()))

    numbers = np.arange(1000, dtype=np.int32)
    for device in devices[:1] + devices[1:][-1:]:
        answer = int(jax.jit(lambda x: x @ x)(jax.device_put(numbers, device)))
        if answer != numbers @ numbers:
            raise ArithmeticError(f"a sum of squares on {device} gave {answer}, not {numbers @ numbers}")


def check_jax(show: Show) -> bool:
    show("Python", platform.python_version())
    try:
        _examine(show)
    except Exception as error:
        show("a call through JAX", f"FAILED: {type(error).__name__}: {error}")
        return False
    show("a call through JAX", "passed")
    return True
