"""A transformer that predicts the next character, in plain JAX."""

from typing import Any

import jax
import jax.numpy as jnp

CONTEXT = 64
WIDTH = 96
HEADS = 3
LAYERS = 2

Weights = dict[str, Any]


def initial_weights(key: jax.Array, alphabet_size: int) -> Weights:
    keys = iter(jax.random.split(key, 3 + 4 * LAYERS))

    def matrix(rows: int, columns: int) -> jax.Array:
        return jax.random.normal(next(keys), (rows, columns)) * (0.5 * WIDTH**-0.5)

    def layer() -> Weights:
        return {
            "query_key_value": matrix(WIDTH, 3 * WIDTH),
            "mix": matrix(WIDTH, WIDTH),
            "up": matrix(WIDTH, 4 * WIDTH),
            "down": matrix(4 * WIDTH, WIDTH),
        }

    return {
        "characters": matrix(alphabet_size, WIDTH),
        "positions": matrix(CONTEXT, WIDTH),
        "layers": [layer() for _ in range(LAYERS)],
        "output": matrix(WIDTH, alphabet_size),
    }


def _normalise(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)


def _attend(layer: Weights, x: jax.Array) -> jax.Array:
    heads = (x @ layer["query_key_value"]).reshape(*x.shape[:-1], 3 * HEADS, WIDTH // HEADS)
    query, key, value = jnp.split(heads, 3, axis=-2)
    return jax.nn.dot_product_attention(query, key, value, is_causal=True).reshape(x.shape) @ layer["mix"]


def logits(weights: Weights, tokens: jax.Array) -> jax.Array:
    """Scores every character as the successor of each of `tokens`, whose shape is (rows, CONTEXT)."""
    x = weights["characters"][tokens] + weights["positions"]
    for layer in weights["layers"]:
        x += _attend(layer, _normalise(x))
        x += jax.nn.gelu(_normalise(x) @ layer["up"]) @ layer["down"]
    return _normalise(x) @ weights["output"]


def loss(weights: Weights, batch: jax.Array) -> jax.Array:
    """The cross-entropy of each row's characters after the first."""
    log_probabilities = jax.nn.log_softmax(logits(weights, batch[:, :-1]))
    return -jnp.take_along_axis(log_probabilities, batch[:, 1:, None], axis=-1).mean()


def continuation(weights: Weights, prompt: jax.Array, keys: jax.Array, temperature: float = 0.6) -> jax.Array:
    """Draws a character with each key, following CONTEXT characters of `prompt`."""

    def draw(window: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        token = jax.random.categorical(key, logits(weights, window[None])[0, -1] / temperature)
        return jnp.append(window[1:], token), token

    return jax.lax.scan(draw, prompt, keys)[1]
