"""An operation's results on XLA:CPU, in a process of their own, since XLA aborts on some."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np

# Each would cost a compile. XLA has no cumulative operation either.
LEFT_TO_NUMPY = {"broadcast", "concatenate", "copy", "reshape", "reverse", "select", "slice", "transpose"}


def start():
    flags = "--xla_cpu_enable_fast_min_max=false --xla_backend_optimization_level=0"
    os.environ |= {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_X64": "1", "XLA_FLAGS": flags}
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def run(text, operands):
    import jax
    from jax.extend.backend import get_compile_options
    from jax.extend.mlir import hlo_to_stablehlo
    from jaxlib.xla_client import hlo

    device = jax.devices()[0]
    try:
        program = hlo_to_stablehlo(hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())
        executable = device.client.compile_and_load(program, [device], get_compile_options(1, 1))
        return [np.array(result) for result in executable.execute([jax.device_put(x) for x in operands])]
    except jax.errors.JaxRuntimeError:
        return None  # It lacks a few functions, and tuples of mixed precision.


class Xla:
    def __init__(self):
        self.restart()

    def restart(self):
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start)

    def results_of(self, step):
        if step.opcode in LEFT_TO_NUMPY or " cumulative(" in step.text:
            return None
        try:
            return self.process.submit(run, step.text, step.operands).result()
        except BrokenProcessPool:
            self.restart()
            return None
