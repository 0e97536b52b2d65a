"""Trains a convolutional network with Flax and Optax to tell the direction of noisy stripes."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx

SIDE, DIRECTIONS, BATCH = 20, 10, 48


@jax.jit
def make_batch(key: jax.Array) -> tuple[jax.Array, jax.Array]:
    label_key, phase_key, noise_key = jax.random.split(key, 3)
    labels = jax.random.randint(label_key, (BATCH,), 0, DIRECTIONS)
    angles = labels[:, None, None] * jnp.pi / DIRECTIONS
    phases = jax.random.uniform(phase_key, (BATCH, 1, 1), maxval=2 * jnp.pi)
    y, x = jnp.indices((SIDE, SIDE))
    stripes = jnp.sin(x * jnp.cos(angles) + y * jnp.sin(angles) + phases)
    return (stripes + jax.random.normal(noise_key, stripes.shape))[..., None], labels


class Network(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.first = nnx.Conv(1, 16, (5, 5), use_bias=False, rngs=rngs)
        self.norm = nnx.BatchNorm(16, momentum=0.9, rngs=rngs)
        self.second = nnx.Conv(16, 32, (3, 3), rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.head = nnx.Linear(32, DIRECTIONS, rngs=rngs)

    def __call__(self, images: jax.Array) -> jax.Array:
        x = nnx.avg_pool(nnx.gelu(self.norm(self.first(images))), (2, 2), strides=(2, 2))
        return self.head(self.dropout(nnx.gelu(self.second(x)).mean((1, 2))))


@nnx.jit
def train_step(network: Network, optimizer: nnx.Optimizer[Network], images: jax.Array, labels: jax.Array) -> Any:
    def loss(network: Network) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(network(images), labels).mean()

    value, gradients = nnx.value_and_grad(loss)(network)
    optimizer.update(network, gradients)
    return value


@nnx.jit
def accuracy(network: Network, images: jax.Array, labels: jax.Array) -> jax.Array:
    return jnp.mean(network(images).argmax(-1) == labels)


def train(steps: int = 100) -> dict[str, jax.Array]:
    network = Network(nnx.Rngs(0))
    rate = optax.warmup_cosine_decay_schedule(0, 0.02, warmup_steps=steps // 10, decay_steps=steps)
    optimizer = nnx.Optimizer(network, optax.chain(optax.clip_by_global_norm(1), optax.adamw(rate)), wrt=nnx.Param)
    test_key, *keys = jax.random.split(jax.random.key(1), steps + 1)

    losses = []
    for step, key in enumerate(keys, 1):
        losses.append(train_step(network, optimizer, *make_batch(key)))
        if step % 10 == 0:
            print(f"step {step:4}: loss {losses[-1]:.4f}")
    network.eval()
    return {"losses": jnp.array(losses), "accuracy": accuracy(network, *make_batch(test_key))}


if __name__ == "__main__":
    results = train()
    print(f"{results['accuracy']:.0%} of new images right, on {jax.default_backend()}")
