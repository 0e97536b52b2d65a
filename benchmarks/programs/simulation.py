"""Simulations, written as their users write them. `../run.py` explains what a case is."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Array = Any
Tree = Any
Case = tuple[Callable[..., Any], tuple[Any, ...]]


def case_molecular_dynamics() -> Case:
    """Lennard-Jones atoms in a periodic box: builds a padded neighbour list, then takes velocity Verlet steps."""
    rng = np.random.default_rng(0)
    side, spacing, cutoff, skin, capacity, steps, dt = 10, 1.12, 2.5, 0.3, 90, 15, 0.004
    atoms, box = side**3, side * spacing

    def displacement(a: Array, b: Array) -> Array:
        return jnp.mod(a - b + box / 2, box) - box / 2

    def neighbour_list(positions: Array) -> Array:
        squared = jnp.sum(displacement(positions[:, None], positions[None]) ** 2, axis=-1)
        is_near = (squared < (cutoff + skin) ** 2) & ~jnp.eye(atoms, dtype=bool)
        return jax.vmap(lambda row: jnp.nonzero(row, size=capacity, fill_value=atoms)[0])(is_near)

    def energy(positions: Array, neighbours: Array) -> Array:
        squared = jnp.sum(displacement(positions[:, None], positions[neighbours]) ** 2, axis=-1)
        interacts = (neighbours < atoms) & (squared < cutoff**2)
        squared = jnp.where(interacts, squared, 1.0)
        inverse_sixth = squared**-3
        taper = (1 - (squared / cutoff**2) ** 4) ** 2
        return 0.5 * jnp.sum(jnp.where(interacts, 4 * (inverse_sixth**2 - inverse_sixth) * taper, 0.0))

    def simulate(positions: Array, velocities: Array) -> Tree:
        neighbours = neighbour_list(positions)

        def step(_: Array, state: Tree) -> Tree:
            x, v, force = state
            v += dt / 2 * force
            x += dt * v
            force = -jax.grad(energy)(x, neighbours)
            return x, v + dt / 2 * force, force

        x, v, _ = lax.fori_loop(0, steps, step, (positions, velocities, -jax.grad(energy)(positions, neighbours)))
        return x, v, energy(x, neighbours)

    lattice = spacing * (np.indices((side,) * 3).reshape(3, -1).T + 0.5)
    positions = lattice + 0.03 * rng.standard_normal(lattice.shape)
    return simulate, (positions.astype(np.float32), rng.standard_normal(lattice.shape, np.float32))


def case_spectral_fluid() -> Case:
    """Two-dimensional Navier-Stokes for the vorticity: pseudo-spectral, de-aliased, fourth-order Runge-Kutta."""
    size, steps, dt, viscosity = 120, 10, 0.01, 2e-3

    def solve(vorticity: Array) -> Array:
        kx, ky = jnp.meshgrid(jnp.fft.fftfreq(size, 1 / size), jnp.fft.rfftfreq(size, 1 / size), indexing="ij")
        k_squared = kx**2 + ky**2
        is_resolved = (jnp.abs(kx) < size / 3) & (ky < size / 3)

        def rate(w: Array) -> Array:
            stream = w / k_squared.at[0, 0].set(1)
            u, v = jnp.fft.irfft2(1j * ky * stream), jnp.fft.irfft2(-1j * kx * stream)
            advection = u * jnp.fft.irfft2(1j * kx * w) + v * jnp.fft.irfft2(1j * ky * w)
            return -jnp.fft.rfft2(advection) * is_resolved - viscosity * k_squared * w

        def step(w: Array, _: None) -> Tree:
            k1 = rate(w)
            k2 = rate(w + dt / 2 * k1)
            k3 = rate(w + dt / 2 * k2)
            k4 = rate(w + dt * k3)
            return w + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4), None

        return jnp.fft.irfft2(lax.scan(step, jnp.fft.rfft2(vorticity), length=steps)[0])

    x, y = 2 * np.pi / size * np.indices((size, size))
    vortices = 4 * np.sin(2 * x) * np.cos(3 * y) + 3 * np.cos(5 * x + y) + 2 * np.sin(x - 7 * y)
    return solve, (vortices.astype(np.float32),)


def case_policy_rollout() -> Case:
    """An actor-critic swings 300 pendulums, which reset themselves; then the advantages are estimated."""
    rng = np.random.default_rng(2)
    environments, steps, episode, hidden, dt, discount, decay = 300, 100, 40, 48, 0.05, 0.99, 0.95

    def reset(key: Array) -> Tree:
        angle, speed = jax.random.uniform(key, (2,), minval=-1, maxval=1) * jnp.array([jnp.pi, 1])
        return {"angle": angle, "speed": speed, "time": 0}

    def advance(key: Array, state: Tree, action: Array) -> Tree:
        torque = jnp.clip(action, -2, 2)
        from_upright = (state["angle"] + jnp.pi) % (2 * jnp.pi) - jnp.pi
        reward = -(from_upright**2 + 0.1 * state["speed"] ** 2 + 0.001 * torque**2)
        speed = jnp.clip(state["speed"] + (15 * jnp.sin(state["angle"]) + 3 * torque) * dt, -8, 8)
        state = {"angle": state["angle"] + speed * dt, "speed": speed, "time": state["time"] + 1}
        done = state["time"] >= episode
        return jax.tree.map(lambda fresh, old: jnp.where(done, fresh, old), reset(key), state), reward, done

    def actor_critic(layers: Tree, x: Array) -> Array:
        for weights, bias in layers[:-1]:
            x = jnp.tanh(x @ weights + bias)
        return x @ layers[-1][0] + layers[-1][1]

    def rollout(layers: Tree, key: Array) -> Tree:
        def act(carry: Tree, _: None) -> Tree:
            state, key = carry
            key, action_key, reset_key = jax.random.split(key, 3)
            observation = jnp.array([jnp.cos(state["angle"]), jnp.sin(state["angle"]), state["speed"]])
            mean, value = actor_critic(layers, observation)
            action = mean + 0.5 * jax.random.normal(action_key)
            state, reward, done = advance(reset_key, state, action)
            return (state, key), (observation, action, (reward, value, done))

        def look_back(carry: Tree, outcome: Tree) -> Tree:
            (advantage, next_value), (reward, value, done) = carry, outcome
            advantage = reward - value + discount * (1 - done) * (next_value + decay * advantage)
            return (advantage, value), advantage

        key, reset_key = jax.random.split(key)
        _, (observations, actions, outcomes) = lax.scan(act, (reset(reset_key), key), length=steps)
        return observations, actions, lax.scan(look_back, (0.0, 0.0), outcomes, reverse=True)[1]

    def collect(layers: Tree, seed: Array) -> Tree:
        return jax.vmap(rollout, (None, 0))(layers, jax.random.split(jax.random.key(seed), environments))

    shapes = [(3, hidden), (hidden, hidden), (hidden, 2)]
    layers = [(rng.standard_normal((i, o), np.float32) / i**0.5, np.zeros(o, np.float32)) for i, o in shapes]
    return collect, (layers, np.uint32(5))


def case_kepler_newton() -> Case:
    """Radial velocities of many orbits. Each solves Kepler's equation by Newton's method until it converges."""
    rng = np.random.default_rng(3)
    orbits, times = 350, 500

    def radial_velocity(orbit: Tree, time: Array) -> Array:
        e = orbit["eccentricity"]
        mean_anomaly = 2 * jnp.pi * (time / orbit["period"] % 1)

        def is_unsettled(state: Tree) -> Array:
            _, change, count = state
            return (jnp.abs(change) > 1e-4) & (count < 30)

        def improve(state: Tree) -> Tree:
            anomaly, _, count = state
            change = (anomaly - e * jnp.sin(anomaly) - mean_anomaly) / (1 - e * jnp.cos(anomaly))
            return anomaly - change, change, count + 1

        half = lax.while_loop(is_unsettled, improve, (jnp.pi, 1.0, 0))[0] / 2
        true_anomaly = 2 * jnp.arctan2(jnp.sqrt(1 + e) * jnp.sin(half), jnp.sqrt(1 - e) * jnp.cos(half))
        return jnp.cos(true_anomaly + orbit["periapsis"]) + e * jnp.cos(orbit["periapsis"])

    ranges = {"eccentricity": (0, 0.9), "period": (5, 50), "periapsis": (0, 2 * np.pi)}
    elements = {name: rng.uniform(*limits, orbits).astype(np.float32) for name, limits in ranges.items()}
    curves = jax.vmap(jax.vmap(radial_velocity, (None, 0)), (0, None))
    return curves, (elements, rng.uniform(0, 100, times).astype(np.float32))
