"""Training with Adam, timed, on any of JAX's devices."""

import hashlib
import statistics
import time
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from stretto.demo import model

PEAK_RATE = 6e-3
WARM_UP_STEPS = 50
MEAN_DECAY = 0.9
SQUARE_DECAY = 0.99


class _State(NamedTuple):
    weights: model.Weights
    means: model.Weights  # of the gradients
    squares: model.Weights


def _step(state: _State, batch: jax.Array, number: jax.Array, total: jax.Array) -> tuple[_State, jax.Array]:
    loss, gradients = jax.value_and_grad(model.loss)(state.weights, batch)
    means = jax.tree.map(lambda old, new: MEAN_DECAY * old + (1 - MEAN_DECAY) * new, state.means, gradients)
    squares = jax.tree.map(lambda old, new: SQUARE_DECAY * old + (1 - SQUARE_DECAY) * new**2, state.squares, gradients)
    rate = PEAK_RATE * jnp.minimum((number + 1) / WARM_UP_STEPS, 1 - number / total)
    weights = jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-8), state.weights, means, squares)
    return _State(weights, means, squares), loss


@dataclass(frozen=True)
class Run:
    weights: model.Weights
    losses: list[float]
    step_seconds: float  # the median

    def weights_hash(self) -> str:
        arrays = [np.asarray(array).tobytes() for array in jax.tree.leaves(self.weights)]
        return hashlib.sha256(b"".join(arrays)).hexdigest()[:16]


def train(label: str, weights: model.Weights, batches: NDArray[np.int32], platform: str, **flags: int) -> Run:
    """Takes a step on each batch, starting from `weights`, which are NumPy arrays."""
    initial = _State(weights, jax.tree.map(np.zeros_like, weights), jax.tree.map(np.zeros_like, weights))
    state = jax.tree.map(jnp.copy, jax.device_put(initial, jax.devices(platform)[0]))
    total = np.float32(len(batches))
    step = jax.jit(_step, donate_argnums=0, compiler_options=flags).lower(state, batches[0], total, total).compile()
    losses, seconds = [], []
    progress = tqdm(batches, desc=label, unit="step")
    for number, batch in enumerate(progress):
        start = time.perf_counter()
        state, loss = jax.block_until_ready(step(state, batch, np.float32(number), total))
        seconds.append(time.perf_counter() - start)
        losses.append(float(loss))
        progress.set_postfix_str(f"loss {losses[-1]:.2f}", refresh=False)
    return Run(state.weights, losses, statistics.median(seconds))
