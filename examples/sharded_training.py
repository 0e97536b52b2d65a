"""Trains a small transformer, fully sharded over the devices of several processes, with Orbax checkpoints.

    python examples/sharded_training.py --processes 2 --devices 2 --checkpoints /tmp/run

Each device holds a slice of every weight, of the optimiser's state and of the batch. Run the command again, with any
numbers of processes and devices, and it resumes from the last checkpoint. Under Slurm, Open MPI or Kubernetes, give
--cluster instead of --processes.
"""

import argparse
import hashlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

TOKENS, CONTEXT, WIDTH, HEADS, LAYERS, BATCH = 32, 32, 64, 4, 2, 32
RATE = 3e-3
SHARDED = P("devices")

Tree = dict[str, Any]


def make_batch(step: int) -> np.ndarray:
    """Each row counts on, from a random start in random strides. A step's batch depends on its number alone."""
    start, stride = np.random.default_rng(step).integers(TOKENS, size=(2, BATCH, 1), dtype=np.int32)
    return (start + stride % 4 * np.arange(CONTEXT + 1, dtype=np.int32)) % TOKENS


def initial_state() -> Tree:
    keys = iter(jax.random.split(jax.random.key(0), 3 + 4 * LAYERS))

    def matrix(rows: int, columns: int) -> jax.Array:
        return jax.random.normal(next(keys), (rows, columns)) * rows**-0.5

    shapes = {"heads": (WIDTH, 3 * WIDTH), "mix": (WIDTH, WIDTH), "up": (WIDTH, 4 * WIDTH), "down": (4 * WIDTH, WIDTH)}
    weights = {
        "tokens": matrix(TOKENS, WIDTH),
        "positions": matrix(CONTEXT, WIDTH),
        "layers": [{name: matrix(*shape) for name, shape in shapes.items()} for _ in range(LAYERS)],
        "output": matrix(WIDTH, TOKENS),
    }
    zeros = jax.tree.map(jnp.zeros_like, weights)
    return {"weights": weights, "mean": zeros, "square": zeros}


def normalise(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)


def loss(weights: Tree, batch: jax.Array) -> jax.Array:
    # The weights are gathered where they are used, and the activations stay split by rows of the batch.
    weights = jax.lax.with_sharding_constraint(weights, P())
    # Every gradient is then a sum over all tokens, of which up to four devices each hold a whole subtree.
    positions = jnp.broadcast_to(jnp.eye(CONTEXT), (BATCH, CONTEXT, CONTEXT))
    x = jax.nn.one_hot(batch[:, :-1], TOKENS) @ weights["tokens"] + positions @ weights["positions"]
    for layer in weights["layers"]:
        x = jax.lax.with_sharding_constraint(x, SHARDED)
        heads = (normalise(x) @ layer["heads"]).reshape(BATCH, CONTEXT, 3 * HEADS, WIDTH // HEADS)
        x += jax.nn.dot_product_attention(*jnp.split(heads, 3, axis=2), is_causal=True).reshape(x.shape) @ layer["mix"]
        x += jax.nn.gelu(normalise(x) @ layer["up"]) @ layer["down"]
    log_probabilities = jax.nn.log_softmax(normalise(x) @ weights["output"])
    return -jnp.mean(jnp.sum(log_probabilities * jax.nn.one_hot(batch[:, 1:], TOKENS), axis=-1))


def adam_step(state: Tree, batch: jax.Array, step: jax.Array) -> tuple[Tree, jax.Array]:
    value, gradients = jax.value_and_grad(loss)(state["weights"], batch)
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, state["mean"], gradients)
    square = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g * g, state["square"], gradients)
    rate = RATE * jnp.sqrt(1 - 0.99**step) / (1 - 0.9**step)
    weights = jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-8), state["weights"], mean, square)
    return {"weights": weights, "mean": mean, "square": square}, value


def report(text: str) -> None:
    if jax.process_index() == 0:
        print(text, flush=True)


def train(options: argparse.Namespace) -> None:
    import orbax.checkpoint as ocp

    mesh = Mesh(np.array(jax.devices()), ("devices",))
    if TOKENS % mesh.size:
        sys.exit(f"the {mesh.size} devices must divide {TOKENS}, the shortest dimension that is sharded")
    sharded, replicated = NamedSharding(mesh, SHARDED), NamedSharding(mesh, P())
    train_step = jax.jit(adam_step, donate_argnums=0, out_shardings=(sharded, replicated))
    state = jax.jit(initial_state, out_shardings=sharded)()

    policy = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
    with ocp.CheckpointManager(options.checkpoints.resolve(), options=policy) as checkpoints:
        done = checkpoints.latest_step() or 0
        if done:
            state = checkpoints.restore(done, args=ocp.args.StandardRestore(state))
            report(f"resumed after step {done}")
        for step in range(done + 1, options.steps + 1):
            batch = jax.make_array_from_callback((BATCH, CONTEXT + 1), sharded, make_batch(step).__getitem__)
            with jax.set_mesh(mesh):
                state, value = train_step(state, batch, np.float32(step))
            if step % options.save_every == 0 or step == options.steps:
                checkpoints.save(step, args=ocp.args.StandardSave(state))
                report(f"step {step:4}: loss {float(value):.4f}")

    weights = multihost_utils.process_allgather(state["weights"], tiled=True)
    digest = hashlib.sha256(b"".join(leaf.tobytes() for leaf in jax.tree.leaves(weights))).hexdigest()
    layout = f"{jax.process_count()} processes × {jax.local_device_count()} devices"
    report(f"weights {digest[:16]}, from {layout}, on {jax.default_backend()}")


def launch(count: int) -> int:
    """Runs this script `count` times, and stops the rest as soon as one fails."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        coordinator = f"127.0.0.1:{spare.getsockname()[1]}"
    environment = os.environ | {"JAX_COORDINATOR_ADDRESS": coordinator, "JAX_COORDINATOR_BIND_ADDRESS": coordinator}
    children = [
        subprocess.Popen([sys.executable, __file__, *sys.argv[1:], f"--process={number}"], env=environment)
        for number in range(count)
    ]
    try:
        while None in (statuses := [child.poll() for child in children]) and not any(statuses):
            time.sleep(0.1)
        return int(any(statuses))
    finally:
        for child in children:
            child.kill()
            child.wait()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--processes", type=positive, default=2, help="how many to start on this machine")
    parser.add_argument("--cluster", action="store_true", help="join a job that a cluster's launcher has started")
    parser.add_argument("--devices", type=positive, default=2, help="in each process")
    parser.add_argument("--steps", type=positive, default=100)
    parser.add_argument("--save-every", type=positive, default=20)
    parser.add_argument("--checkpoints", type=Path, required=True, help="a directory that every process sees")
    parser.add_argument("--process", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()

    jax.config.update("jax_num_cpu_devices", options.devices)
    if options.cluster:
        jax.distributed.initialize()
    elif options.process is not None:
        jax.distributed.initialize(None, options.processes, options.process, cluster_detection_method="deactivate")
    elif options.processes > 1:
        sys.exit(launch(options.processes))
    train(options)


if __name__ == "__main__":
    main()
