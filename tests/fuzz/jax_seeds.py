"""Adds to the fuzzers' corpora what JAX writes for some small programs: bytecode, HLO text, options and profiles."""

import os
import re
import struct
import sys
import tempfile
from pathlib import Path

os.environ |= {
    "JAX_PLATFORMS": "stretto",
    "STRETTO_FLAGS": "--xla_force_host_platform_device_count=4",
    "JAX_ENABLE_X64": "1",
}

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax._src.interpreters import mlir
from jax._src.lib import _jax
from jax.experimental import io_callback
from jax.experimental.serialize_executable import serialize
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

MAGIC = b"Stretto executable 1\n"
OPTIONS, RECORDED_RUN = b"\5", b"\6"  # as in settings.cc

# Each takes f32[4,8] and s32[4].
PROGRAMS = [
    lambda x, i: (jnp.tanh(x) * jnp.exp(x) / jnp.sqrt(x), jnp.clip(i, 1, 2) << i, lax.population_count(i)),
    lambda x, i: (lax.reduce_precision(x, 5, 3), x.view(jnp.int8), i.astype(jnp.int4), x.astype(jnp.float8_e5m2)),
    lambda x, i: (x.T[::2, 1:][::-1], lax.pad(x, 0 * x[0, 0], [(1, -1, 2), (0, 0, 0)]), jnp.concatenate([i, i])),
    lambda x, i: lax.dynamic_update_slice(x, lax.dynamic_slice(x, (i[0], i[1]), (2, 3)), (i[2], i[3])),
    lambda x, i: (x[i], jnp.take_along_axis(x, i[:, None], 1)),
    lambda x, i: (x.at[i].add(x), jax.vmap(lambda row, j: row.at[j].set(1))(x, i)),
    lambda x, i: (x.sum(0), x.argmax(1), jnp.cumsum(x, 1), lax.cummax(i, reverse=True)),
    lambda x, i: jax.grad(lambda y: lax.reduce_window(y, -np.inf, lax.max, (2, 3), (1, 2), "SAME").sum())(x),
    lambda x, i: (jnp.argsort(x), lax.top_k(x, 2), lax.approx_max_k(x, 3)),
    lambda x, i: (x @ x.T, lax.dot(x, x.T, precision="BF16_BF16_F32"), jnp.einsum("ab,ab->a", x, x)),
    lambda x, i: lax.ragged_dot(x, jnp.ones((4, 8, 2), x.dtype), i),
    lambda x, i: lax.conv_general_dilated(x.reshape(1, 4, 8), x.reshape(4, 2, 4), (2,), [(1, 2)], (2,), None, None, 2),
    lambda x, i: (jnp.fft.irfft(jnp.fft.rfft(x)), abs(jnp.fft.fft2(x))),
    lambda x, i: lax.linalg.triangular_solve(lax.linalg.cholesky(x[:, :4]), x, left_side=True),
    lambda x, i: (jnp.linalg.qr(x), lax.linalg.lu(x)),
    lambda x, i: (lax.rng_bit_generator(i.view(jnp.uint32), (3,)), lax.optimization_barrier((x, i))),
    lambda x, i: lax.scan(lambda total, row: (total + row * x[0], total), x[1], x),
    lambda x, i: lax.while_loop(lambda y: y.sum() < 9, lambda y: lax.cond(i[0] > 0, jnp.sin, jnp.cos, y), x),
    lambda x, i: lax.switch(i[0], [jax.nn.relu, jax.nn.softmax, lambda y: y + np.eye(4, 8, dtype=y.dtype)], x),
    lambda x, i: (lax.erf(x), lax.composite(jnp.sin, "my.sine")(x), jnp.where(np.arange(8) % 3 == 0, x, 2)),
]
ON_ONE_DEVICE = [
    lambda x, i: io_callback(np.sin, x, x, ordered=True),
    lambda x, i: jax.ffi.ffi_call("f", x, input_output_aliases={0: 0})(x, a=1.5, b="c", d=np.arange(2), e={"g": True}),
]
# Each takes a device's f32[2,4].
PER_DEVICE = [
    lambda x: lax.psum(x, "a") + lax.pmax(x, ("a", "b")) + lax.axis_index("b"),
    lambda x: lax.psum_scatter(lax.all_gather(x, "a", tiled=True), "b", tiled=True),
    lambda x: lax.ppermute(lax.all_to_all(x, "b", 1, 0, tiled=True), "a", [(0, 1), (1, 0)]),
    lambda x: lax.ragged_all_to_all(x, x, *[jnp.ones(2, jnp.int32)] * 4, axis_name="a"),
]


def lowerings():
    x, i = np.ones((4, 8), np.float32), np.arange(4, dtype=np.int32)
    mesh = Mesh(np.reshape(jax.devices(), (2, 2)), ("a", "b"))
    for program in PROGRAMS + ON_ONE_DEVICE:
        yield jax.jit(program).lower(x, i)
    yield jax.jit(lambda y: y.T + 1, donate_argnums=0).lower(x[:, :4])
    x = jax.device_put(x, NamedSharding(mesh, P("a", "b")))
    for program in PROGRAMS[2:13]:
        yield jax.jit(program).lower(x, i)
    for shardy in True, False:
        jax.config.update("jax_use_shardy_partitioner", shardy)
        for body in PER_DEVICE:
            yield jax.jit(jax.shard_map(body, mesh=mesh, in_specs=P("a", "b"), out_specs=P("a", "b"))).lower(x)
        yield jax.jit(
            jax.shard_map(lambda y: lax.psum(y, "a"), mesh=mesh, in_specs=P("a"), out_specs=P(), axis_names={"a"})
        ).lower(x)
        for spec in P(("b", "a")), P(P.UNCONSTRAINED, "a"):
            yield jax.jit(lambda y, spec=spec: lax.with_sharding_constraint(y, NamedSharding(mesh, spec)) * 2).lower(x)


def main(root):
    def add(target, seed):
        (root / target).mkdir(parents=True, exist_ok=True)
        (root / target / f"jax-{len(list((root / target).glob('jax-*')))}").write_bytes(seed)

    for old in root.glob("*/jax-*"):
        old.unlink()
    jax.config.update("jax_traceback_in_locations_limit", 1)
    for lowered in lowerings():
        add("hlo", lowered.as_text("hlo", debug_info=True).encode())
        add("bytecode", portable(lowered))
        try:
            stored = serialize(lowered.compile())[0]
        except Exception as error:  # Callbacks and unknown custom calls cannot be stored.
            print(f"no executable: {str(error)[:100]}", file=sys.stderr)
            continue
        start = end = stored.index(MAGIC)
        end += len(MAGIC)
        for part in "source", "options", "target", "code":
            (size,) = struct.unpack_from("<Q", stored, end)
            end += 8 + size
            if part == "options":
                add("protos", OPTIONS + stored[end - size : end])
        add("executable", stored[start : end + 8])
    with tempfile.TemporaryDirectory() as directory:
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = options.host_tracer_level = 0
        x = jnp.sin(np.ones(3))
        with jax.profiler.trace(directory, profiler_options=options):
            jnp.sin(x).block_until_ready()
        add("protos", RECORDED_RUN + next(Path(directory).rglob("*.xplane.pb")).read_bytes())
    # The parser's own tests know the forms that only XLA's dumps have.
    for source in sorted(Path(__file__).parents[1].glob("ir/*_test.cc")):
        for text in re.findall(rb'R"\((.*?)\)"', source.read_bytes(), re.DOTALL):
            add("hlo", text)


def portable(lowered):
    return _jax.mlir.serialize_portable_artifact(mlir.module_to_bytecode(lowered.compiler_ir()), "1.15.0", True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
