"""A transformer's training step, with the shardings of each common kind of parallelism."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

# The dimensions of each weight: vocabulary, model, heads, head width, hidden width, experts.
ATTENTION = {"norm": "m", "q": "mhw", "k": "mhw", "v": "mhw", "out": "hwm", "second_norm": "m"}
DENSE = {"up": "mf", "down": "fm"}
EXPERTS = {"router": "mE", "up": "emf", "down": "efm"}


@dataclass(frozen=True)
class Parallelism:
    """For each named dimension, the mesh axis that cuts it. Activations have batch, sequence and their own width, M."""

    axes: dict[str, str]
    has_experts: bool = False


KINDS = {
    "data": Parallelism({"b": "x"}),
    "fully sharded": Parallelism({"b": "x", "m": "x"}),
    "tensor": Parallelism({"h": "x", "f": "x", "v": "x"}),
    "expert": Parallelism({"b": "x", "e": "x"}, has_experts=True),
    "sequence": Parallelism({"s": "x"}),
    "tensor and sequence": Parallelism({"s": "x", "h": "x", "f": "x", "v": "x"}),
    "fully sharded and tensor": Parallelism({"b": "x", "m": "x", "h": "y", "f": "y", "v": "y"}),
}


def training_step(kind: Parallelism, devices: list[Any], layers: int, sizes: dict[str, int]) -> tuple[Any, Any]:
    """The jitted step, and the shapes and shardings of its arguments: weights and tokens."""
    names = ("x", "y") if "y" in kind.axes.values() else ("x",)
    mesh = Mesh(np.array(devices).reshape((-1, 2)[: len(names)]), names)

    def sharding(dims: str) -> NamedSharding:
        return NamedSharding(mesh, PartitionSpec(*(kind.axes.get(dim) for dim in dims)))

    def described(dims: str, dtype: Any = jnp.float32) -> Any:
        return jax.ShapeDtypeStruct([sizes[dim.lower()] for dim in dims], dtype, sharding=sharding(dims))

    def constrain(x: Any, dims: str) -> Any:
        return jax.lax.with_sharding_constraint(x, sharding(dims))

    def loss(weights: Any, tokens: Any) -> Any:
        x = constrain(weights["embedding"][tokens], "bsM")
        for layer in weights["layers"]:
            x = constrain(x + attention(layer, jax.nn.standardize(x) * layer["norm"]), "bsM")
            y = jax.nn.standardize(x) * layer["second_norm"]
            y = experts(layer, y, constrain) if kind.has_experts else jax.nn.gelu(y @ layer["up"]) @ layer["down"]
            x = constrain(x + y, "bsM")
        scores = jax.nn.log_softmax(jnp.einsum("bsm,vm->bsv", x, weights["embedding"]))
        return -jnp.take_along_axis(scores, jnp.roll(tokens, -1, axis=1)[..., None], axis=2).mean()

    def step(weights: Any, tokens: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)(weights, tokens)
        return jax.tree.map(lambda w, g: w - 0.01 * g, weights, gradients), value

    layer = ATTENTION | (EXPERTS if kind.has_experts else DENSE)
    weights = jax.tree.map(described, {"embedding": "vm", "layers": [layer] * layers})
    results = jax.tree.map(lambda w: w.sharding, weights), sharding("")
    return jax.jit(step, out_shardings=results), (weights, described("bs", jnp.int32))


def attention(layer: Any, x: Any) -> Any:
    q, k, v = (jnp.einsum("bsm,mhw->bshw", x, layer[name]) for name in "qkv")
    return jnp.einsum("bshw,hwm->bsm", jax.nn.dot_product_attention(q, k, v, is_causal=True), layer["out"])


def experts(layer: Any, x: Any, constrain: Callable[[Any, str], Any]) -> Any:
    """Sends each token to its best expert, which has room for twice its fair share of each sequence."""
    gates = jax.nn.softmax(x @ layer["router"])
    count = gates.shape[-1]
    chosen = jax.nn.one_hot(gates.argmax(-1), count)
    places = (jnp.cumsum(chosen, axis=1) - 1).astype(jnp.int32)
    dispatch = chosen[..., None] * jax.nn.one_hot(places, max(2 * x.shape[1] // count, 1))
    inputs = constrain(jnp.einsum("bsec,bsm->ebcm", dispatch, x), "eBcM")
    hidden = jax.nn.gelu(jnp.einsum("ebcm,emf->ebcf", inputs, layer["up"]))
    outputs = constrain(jnp.einsum("ebcf,efm->ebcm", hidden, layer["down"]), "eBcM")
    return jnp.einsum("bsec,ebcm->bsm", dispatch * gates[..., None], outputs)
