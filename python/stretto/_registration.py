"""Makes Stretto one of JAX's platforms."""

import atexit
import os
import re
import sys
from pathlib import Path

import jax

from stretto import PLATFORM, _foreign, _gpu_dlpack, _jax_private, _library, _lowering, _partitioning, _process

# Above the CPU's 0, and below the TPU's 300 and the GPUs' 500.
_PRIORITY = 100
# Whoever asks Stretto for GPUs wants it in place of XLA:GPU.
_PRIORITY_WITH_GPUS = 600

_FLAG = re.compile(r"""-[^\s=]*(?:=(?:'[^']*'?|"(?:\\.|[^"])*"?|\S*))?|\S.*""", re.DOTALL)


def _hide_own_flags_from_jaxlib() -> None:
    """jaxlib reads XLA_FLAGS once, and exits on a flag or a value that it does not know."""
    value = text = os.environ.get("XLA_FLAGS", "")
    if os.path.isfile(value.strip()):
        text = Path(value.strip()).read_text(encoding="utf-8", errors="replace")
    flags = _FLAG.findall(text.removeprefix("\ufeff"))
    others = [flag for flag in flags if not _library.extension().must_hide_from_jaxlib(os.fsencode(flag))]
    if others != flags or text.startswith("\ufeff"):
        os.environ["XLA_FLAGS"] = " ".join(others)
        try:
            _jax_private.parse_xla_flags()
        finally:
            os.environ["XLA_FLAGS"] = value


def _keep_the_cpu_client() -> None:
    """JAX puts the arguments of callbacks on it. The first platform named stays the default."""
    names = (jax.config.values["jax_platforms"] or "").split(",")
    if PLATFORM in names and "cpu" not in names:
        jax.config.update("jax_platforms", ",".join([*names, "cpu"]))


def _leave_job(error: BaseException | None) -> None:
    """JAX is about to wait for the other processes to exit, and they may be waiting for this one's next collective."""
    failure = "" if error is None or isinstance(error, SystemExit) else f"{type(error).__name__}: {error}"
    _library.extension().leave_job(failure.encode(errors="replace"))


def _leave_job_after_an_exception() -> None:
    """Before JAX's own exit handler, which waits for queued programs."""
    if (error := getattr(sys, "last_value", None)) is not None:
        _leave_job(error)


def _client_options() -> dict[str, int | str | list[int]]:
    options: dict[str, int | str | list[int]] = {}
    if (count := jax.config.values["jax_num_cpu_devices"]) >= 0:
        options["device_count"] = count
    # jax.distributed sets it, where each process of a machine is to have GPUs of its own.
    if _library.extension().is_asked_for_gpus() and (visible := jax.config.values["jax_cuda_visible_devices"]) != "all":
        options["visible_devices"] = [int(ordinal) for ordinal in visible.split(",")]
    if jax.distributed.is_initialized():
        options["coordinator_address"] = _jax_private.coordinator_address()
        atexit.register(_leave_job_after_an_exception)
    return options


def register() -> None:
    _library.extension()  # Says what is wrong with the library, before JAX loads it.
    _hide_own_flags_from_jaxlib()
    _keep_the_cpu_client()
    has_gpus = _library.extension().is_asked_for_gpus()
    _jax_private.register_plugin(_library.PATH, _PRIORITY_WITH_GPUS if has_gpus else _PRIORITY, _client_options)
    _jax_private.before_distributed_shutdown(lambda: _leave_job(sys.exc_info()[1]))
    _jax_private.derive_lowering_rules(_lowering.choose_rule)
    _jax_private.enable_donation()
    _jax_private.enable_memory_spaces()
    _jax_private.enable_callbacks()
    _jax_private.enable_persistent_cache()
    _jax_private.enable_dlpack()
    if has_gpus:
        _jax_private.enable_gpu_dlpack(_gpu_dlpack.device_of, _gpu_dlpack.export)
        _jax_private.report_plainly("Stretto cannot use CUDA")
    else:
        _jax_private.enable_asarray_without_copy()
    _jax_private.enable_collectives()
    _foreign.install()
    _partitioning.install()
    _process.install(_client_options)
