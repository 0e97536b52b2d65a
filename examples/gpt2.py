"""Continues a text with GPT-2, keeping keys and values in a cache. The first run downloads 550 MB of weights."""

import argparse
import functools
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import CompiledTokenizer, Tokenizer

MODEL = "openai-community/gpt2"
PROMPT = "The history of the compiler begins with"

Weights = dict[str, jax.Array]
Cache = tuple[jax.Array, jax.Array]  # One layer's keys and values, each of shape (heads, positions, head width).


def find(model: str) -> Path:
    """The model's folder, given that or its name on Hugging Face."""
    if Path(model).is_dir():
        return Path(model)
    return Path(snapshot_download(model, allow_patterns=["config.json", "tokenizer.json", "model.safetensors"]))


def load(folder: Path) -> tuple[dict[str, Any], CompiledTokenizer, Weights]:
    config = json.loads((folder / "config.json").read_text())
    tensors = load_file(folder / "model.safetensors")
    weights = {name.removeprefix("transformer."): jnp.asarray(tensor) for name, tensor in tensors.items()}
    return config, Tokenizer.from_file(folder / "tokenizer.json").compile(), weights


def dense(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def layer_norm(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    normed = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
    return normed * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attend(qkv: jax.Array, cache: Cache, start: int) -> tuple[jax.Array, Cache]:
    heads, positions, width = cache[0].shape
    q, k, v = qkv.reshape(len(qkv), 3, heads, width).transpose(1, 2, 0, 3)
    keys = jax.lax.dynamic_update_slice_in_dim(cache[0], k, start, axis=1)
    values = jax.lax.dynamic_update_slice_in_dim(cache[1], v, start, axis=1)
    is_visible = jnp.arange(positions) <= start + jnp.arange(len(qkv))[:, None]
    scores = jnp.where(is_visible, jnp.einsum("hqd,hkd->hqk", q, keys) / width**0.5, -jnp.inf)
    mixed = jnp.einsum("hqk,hkd->qhd", jax.nn.softmax(scores), values)
    return mixed.reshape(len(qkv), -1), (keys, values)


# Donating the caches lets them be updated in place.
@functools.partial(jax.jit, donate_argnames="caches", static_argnames="temperature")
def next_token(
    weights: Weights, caches: list[Cache], tokens: jax.Array, start: int, key: jax.Array, temperature: float
) -> tuple[jax.Array, list[Cache]]:
    """Reads tokens from position `start` on, and chooses the one that follows."""
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][start + jnp.arange(len(tokens))]
    updated = []
    for index, cache in enumerate(caches):
        layer = f"h.{index}"
        qkv = dense(weights, f"{layer}.attn.c_attn", layer_norm(weights, f"{layer}.ln_1", x))
        mixed, cache = attend(qkv, cache, start)
        updated.append(cache)
        x += dense(weights, f"{layer}.attn.c_proj", mixed)
        hidden = dense(weights, f"{layer}.mlp.c_fc", layer_norm(weights, f"{layer}.ln_2", x))
        x += dense(weights, f"{layer}.mlp.c_proj", jax.nn.gelu(hidden))
    logits = weights["wte.weight"] @ layer_norm(weights, "ln_f", x[-1])
    if temperature == 0:
        return jnp.argmax(logits)[None], updated
    return jax.random.categorical(jax.random.fold_in(key, start), logits / temperature)[None], updated


def generate(
    config: dict[str, Any], weights: Weights, prompt: list[int], count: int, temperature: float = 0, seed: int = 0
) -> Iterator[int]:
    shape = (config["n_head"], len(prompt) + count, config["n_embd"] // config["n_head"])
    caches = [(jnp.zeros(shape), jnp.zeros(shape)) for _ in range(config["n_layer"])]
    tokens, start, key = jnp.array(prompt), 0, jax.random.key(seed)
    for _ in range(count):
        following, caches = next_token(weights, caches, tokens, start, key, temperature)
        tokens, start = following, start + len(tokens)
        yield np.asarray(following).item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    parser.add_argument("--tokens", type=int, default=64, help="how many to generate (default: 64)")
    parser.add_argument("--temperature", type=float, default=0, help="0, the default, takes the likeliest token")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default=MODEL, help=f"a folder, or a name on Hugging Face (default: {MODEL})")
    options = parser.parse_args()
    if options.tokens < 1 or not options.temperature >= 0:
        parser.error("--tokens must be at least 1, and --temperature at least 0")

    config, tokenizer, weights = load(find(options.model))
    prompt = tokenizer.encode(options.prompt).ids or [config["bos_token_id"]]
    if len(prompt) + options.tokens > config["n_positions"]:
        parser.error(f"{len(prompt)} + {options.tokens} tokens exceed the model's limit of {config['n_positions']}")

    tokens, times = [], []
    for token in generate(config, weights, prompt, options.tokens, options.temperature, options.seed):
        tokens.append(token)
        times.append(time.perf_counter())
    print(tokenizer.decode(prompt + tokens))
    if len(times) > 2:  # The first two calls compile: one for the prompt, and one for a single token.
        print(f"\n{(len(times) - 2) / (times[-1] - times[1]):.1f} tokens a second on {jax.default_backend()}")


if __name__ == "__main__":
    main()
