"""Neural networks, written as their users write them. `../run.py` explains what a case is."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Array = Any
Tree = Any
Case = tuple[Callable[..., Any], tuple[Any, ...]]


def normal(rng: np.random.Generator, *shape: int, fan_in: float = 1) -> Array:
    return (rng.standard_normal(shape) / np.sqrt(fan_in)).astype(np.float32)


def scale_and_shift(rng: np.random.Generator, channels: int) -> Tree:
    return {"scale": 1 + normal(rng, channels, fan_in=100), "shift": normal(rng, channels, fan_in=100)}


def conv_nhwc(x: Array, kernel: Array, stride: int = 1, groups: int = 1) -> Array:
    layouts = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        x, kernel, (stride, stride), "SAME", dimension_numbers=layouts, feature_group_count=groups
    )


def case_resnet_train() -> Case:
    """A step of SGD with momentum on a small ResNet in PyTorch's layout, with batch normalisation."""
    rng = np.random.default_rng(0)
    stages = [(24, 24, 1), (24, 48, 2), (48, 96, 2)]

    def new_layer(inputs: int, outputs: int, size: int) -> Tree:
        kernel = normal(rng, outputs, inputs, size, size, fan_in=inputs * size * size / 2)
        return {"kernel": kernel, **scale_and_shift(rng, outputs)}

    def new_block(inputs: int, outputs: int, stride: int) -> Tree:
        block = {"first": new_layer(inputs, outputs, 3), "second": new_layer(outputs, outputs, 3)}
        return block if stride == 1 else block | {"shortcut": new_layer(inputs, outputs, 1)}

    def conv_norm(layer: Tree, x: Array, stride: int) -> Array:
        pad = layer["kernel"].shape[-1] // 2
        x = lax.conv_general_dilated(x, layer["kernel"], (stride, stride), [(pad, pad)] * 2)
        mean, variance = x.mean((0, 2, 3), keepdims=True), x.var((0, 2, 3), keepdims=True)
        return (x - mean) * lax.rsqrt(variance + 1e-5) * layer["scale"][:, None, None] + layer["shift"][:, None, None]

    def loss(params: Tree, images: Array, labels: Array) -> Array:
        x = jax.nn.relu(conv_norm(params["stem"], images, 2))
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), [(0, 0), (0, 0), (1, 1), (1, 1)])
        for block, (_, _, stride) in zip(params["blocks"], stages, strict=True):
            y = conv_norm(block["second"], jax.nn.relu(conv_norm(block["first"], x, stride)), 1)
            x = jax.nn.relu(y + (conv_norm(block["shortcut"], x, stride) if "shortcut" in block else x))
        log_p = jax.nn.log_softmax(x.mean((2, 3)) @ params["head"])
        return -jnp.take_along_axis(log_p, labels[:, None], axis=1).mean()

    def step(params: Tree, momentum: Tree, images: Array, labels: Array) -> Tree:
        value, grads = jax.value_and_grad(loss)(params, images, labels)
        momentum = jax.tree.map(lambda m, g: 0.9 * m + g, momentum, grads)
        return value, jax.tree.map(lambda p, m: p - 0.05 * m, params, momentum), momentum

    params = {
        "stem": new_layer(3, 24, 7),
        "blocks": [new_block(*stage) for stage in stages],
        "head": normal(rng, 96, 10, fan_in=96),
    }
    images, labels = normal(rng, 12, 3, 56, 56), rng.integers(10, size=12, dtype=np.int32)
    return step, (params, jax.tree.map(np.zeros_like, params), images, labels)


def case_mobilenet_inference() -> Case:
    """Inverted residual blocks: expand, filter depthwise, project. The batch norms are folded to a scale and shift."""
    rng = np.random.default_rng(1)
    blocks = [(16, 24, 3, 2), (24, 24, 3, 1), (24, 40, 5, 2), (40, 40, 5, 1), (40, 80, 3, 2), (80, 80, 3, 1)]

    def new_layer(size: int, inputs: int, outputs: int) -> Tree:
        kernel = normal(rng, size, size, inputs, outputs, fan_in=inputs * size * size)
        return {"kernel": kernel, **scale_and_shift(rng, outputs)}

    def apply(layer: Tree, x: Array, stride: int = 1, groups: int = 1) -> Array:
        return conv_nhwc(x, layer["kernel"], stride, groups) * layer["scale"] + layer["shift"]

    def classify(params: Tree, images: Array) -> Array:
        x = jax.nn.hard_swish(apply(params["stem"], images, 2))
        for (expand, depthwise, project), (inputs, outputs, _, stride) in zip(params["blocks"], blocks, strict=True):
            y = jax.nn.relu6(apply(expand, x))
            y = apply(project, jax.nn.relu6(apply(depthwise, y, stride, groups=y.shape[-1])))
            x = x + y if inputs == outputs else y
        return jax.nn.hard_swish(apply(params["last"], x)).mean((1, 2)) @ params["head"]

    params = {
        "stem": new_layer(3, 3, 16),
        "blocks": [(new_layer(1, i, 6 * i), new_layer(k, 1, 6 * i), new_layer(1, 6 * i, o)) for i, o, k, _ in blocks],
        "last": new_layer(1, 80, 480),
        "head": normal(rng, 480, 1000, fan_in=480),
    }
    return classify, (params, normal(rng, 3, 112, 112, 3))


def case_mixture_of_experts() -> Case:
    """Routes each token to two of twelve gated MLPs, each of limited capacity, and mixes what they return."""
    rng = np.random.default_rng(2)
    tokens, width, hidden, experts, chosen, capacity = 1500, 192, 320, 12, 2, 300

    def layer(params: Tree, x: Array) -> Tree:
        normed = x * lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)
        probabilities = jax.nn.softmax(normed @ params["router"])
        gates, expert = lax.top_k(probabilities, chosen)
        gates /= gates.sum(-1, keepdims=True)

        assigned = jax.nn.one_hot(expert.reshape(-1), experts, dtype=jnp.int32)
        slot = ((jnp.cumsum(assigned, axis=0) - 1) * assigned).sum(-1).reshape(tokens, chosen)
        inputs = jnp.zeros((experts, capacity, width)).at[expert, slot].add(normed[:, None], mode="drop")

        gate = jax.nn.silu(jnp.einsum("ecd,edh->ech", inputs, params["gate"]))
        outputs = jnp.einsum("ech,ehd->ecd", gate * jnp.einsum("ecd,edh->ech", inputs, params["up"]), params["down"])
        returned = outputs.at[expert, slot].get(mode="fill", fill_value=0)
        balance_loss = experts * jnp.sum(assigned.mean(0) * probabilities.mean(0))
        return x + jnp.einsum("tk,tkd->td", gates, returned), balance_loss

    params = {
        "router": normal(rng, width, experts, fan_in=width),
        "gate": normal(rng, experts, width, hidden, fan_in=width),
        "up": normal(rng, experts, width, hidden, fan_in=width),
        "down": normal(rng, experts, hidden, width, fan_in=hidden),
    }
    return layer, (params, normal(rng, tokens, width))


def group_norm(x: Array, params: Tree, groups: int = 8) -> Array:
    grouped = x.reshape(*x.shape[:-1], groups, -1)
    mean, variance = grouped.mean((1, 2, 4), keepdims=True), grouped.var((1, 2, 4), keepdims=True)
    return ((grouped - mean) / jnp.sqrt(variance + 1e-5)).reshape(x.shape) * params["scale"] + params["shift"]


def unet_block(params: Tree, x: Array, time: Array) -> Array:
    y = conv_nhwc(jax.nn.silu(group_norm(x, params["norm1"])), params["conv1"])
    y += (jax.nn.silu(time) @ params["time"])[:, None, None]
    y = conv_nhwc(jax.nn.silu(group_norm(y, params["norm2"])), params["conv2"])
    return y + (x @ params["skip"] if "skip" in params else x)


def unet_attention(params: Tree, x: Array, heads: int = 4) -> Array:
    batch, height, width, channels = x.shape
    qkv = (group_norm(x, params["norm"]) @ params["qkv"]).reshape(batch, height * width, 3, heads, channels // heads)
    mixed = jax.nn.dot_product_attention(qkv[:, :, 0], qkv[:, :, 1], qkv[:, :, 2])
    return x + mixed.reshape(x.shape) @ params["out"]


def unet(params: Tree, x: Array, t: Array) -> Array:
    angles = t[:, None] * jnp.exp(-jnp.log(10000.0) * jnp.arange(20) / 20)
    time = jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1) @ params["time"]
    skip = unet_block(params["down"], conv_nhwc(x, params["in"]), time)
    x = unet_block(params["middle"], conv_nhwc(skip, params["shrink"], stride=2), time)
    x = unet_attention(params["attention"], x)
    x = jax.image.resize(x, (*skip.shape[:3], x.shape[-1]), "nearest")
    x = unet_block(params["up"], jnp.concatenate([x, skip], axis=-1), time)
    return conv_nhwc(jax.nn.silu(group_norm(x, params["norm"])), params["out"])


def case_diffusion_step() -> Case:
    """One step of ancestral sampling: a U-Net predicts the noise, and fresh noise is drawn."""
    rng = np.random.default_rng(3)

    def kernel(inputs: int, outputs: int) -> Array:
        return normal(rng, 3, 3, inputs, outputs, fan_in=9 * inputs)

    def dense(inputs: int, outputs: int) -> Array:
        return normal(rng, inputs, outputs, fan_in=inputs)

    def new_block(inputs: int, outputs: int) -> Tree:
        block = {"norm1": scale_and_shift(rng, inputs), "conv1": kernel(inputs, outputs), "time": dense(96, outputs)}
        block |= {"norm2": scale_and_shift(rng, outputs), "conv2": kernel(outputs, outputs)}
        return block if inputs == outputs else block | {"skip": dense(inputs, outputs)}

    def step(params: Tree, x: Array, t: Array, seed: Array) -> Tree:
        betas = jnp.linspace(1e-4, 0.02, 1000)
        beta, kept = betas[t], jnp.cumprod(1 - betas)[t]
        noise = unet(params, x, jnp.full(len(x), t, jnp.float32))
        mean = (x - beta / jnp.sqrt(1 - kept) * noise) / jnp.sqrt(1 - beta)
        return mean + jnp.sqrt(beta) * jax.random.normal(jax.random.key(seed), x.shape), noise

    params = {
        "time": dense(40, 96),
        "in": kernel(3, 40),
        "down": new_block(40, 40),
        "shrink": kernel(40, 40),
        "middle": new_block(40, 80),
        "attention": {"norm": scale_and_shift(rng, 80), "qkv": dense(80, 240), "out": dense(80, 80)},
        "up": new_block(120, 40),
        "norm": scale_and_shift(rng, 40),
        "out": kernel(40, 3),
    }
    return step, (params, normal(rng, 5, 28, 28, 3), np.int32(350), np.uint32(7))
