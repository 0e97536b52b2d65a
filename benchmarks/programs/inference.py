"""Statistical inference, written as its users write it. `../run.py` explains what a case is."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import cho_solve
from jax.scipy.special import logsumexp
from jax.scipy.stats import multivariate_normal, norm

Array = Any
Tree = Any
Case = tuple[Callable[..., Any], tuple[Any, ...]]


def case_gaussian_process_f64() -> Case:
    """The negative log marginal likelihood under a Matérn 5/2 kernel, and its gradient."""
    rng = np.random.default_rng(0)
    points, features = 450, 5

    def matern(params: Tree, a: Array, b: Array) -> Array:
        r = jnp.sqrt(5 * jnp.sum(((a - b) / jnp.exp(params["log_lengths"])) ** 2) + 1e-12)
        return jnp.exp(params["log_variance"]) * (1 + r + r**2 / 3) * jnp.exp(-r)

    def objective(params: Tree, x: Array, y: Array) -> Array:
        gram = jax.vmap(lambda a: jax.vmap(lambda b: matern(params, a, b))(x))(x)
        factor = jnp.linalg.cholesky(gram + jnp.exp(params["log_noise"]) * jnp.eye(points))
        fit = y @ cho_solve((factor, True), y)
        return 0.5 * fit + jnp.log(jnp.diag(factor)).sum() + 0.5 * points * jnp.log(2 * jnp.pi)

    x = rng.uniform(-2, 2, (points, features))
    y = np.sin(x).sum(1) + 0.2 * rng.standard_normal(points)
    params = {"log_lengths": np.zeros(features), "log_variance": np.float64(0), "log_noise": np.float64(-2)}
    return jax.value_and_grad(objective), (params, x, y)


def case_kalman_filter() -> Case:
    """Tracks 30 targets that move in three dimensions, each with a noise level of its own."""
    rng = np.random.default_rng(1)
    targets, steps, dt = 30, 400, 0.1

    def track(model: Tree, noise: Array, observations: Array) -> Tree:
        transition, process_noise, observe = model

        def update(belief: Tree, observed: Array) -> Tree:
            mean, covariance = belief
            mean, covariance = transition @ mean, transition @ covariance @ transition.T + process_noise
            innovation = observe @ covariance @ observe.T + noise * jnp.eye(3)
            log_likelihood = multivariate_normal.logpdf(observed, observe @ mean, innovation)
            gain = jnp.linalg.solve(innovation, observe @ covariance).T
            mean += gain @ (observed - observe @ mean)
            covariance -= gain @ innovation @ gain.T
            return (mean, (covariance + covariance.T) / 2), (mean, log_likelihood)

        (_, covariance), (means, log_likelihoods) = lax.scan(update, (jnp.zeros(6), jnp.eye(6)), observations)
        return means, covariance, log_likelihoods.sum()

    transition = np.kron([[1, dt], [0, 1]], np.eye(3))
    process_noise = np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], np.eye(3))
    paths = dt * np.cumsum(np.cumsum(dt**0.5 * rng.standard_normal((targets, steps, 3)), axis=1), axis=1)
    observations = paths + 0.5 * rng.standard_normal(paths.shape)
    args = (transition, process_noise, np.eye(3, 6)), rng.uniform(0.2, 0.4, targets), observations
    return jax.vmap(track, (None, 0, 0)), jax.tree.map(lambda x: x.astype(np.float32), args)


def case_particle_filter_f64() -> Case:
    """A bootstrap filter for stochastic volatility, with systematic resampling."""
    rng = np.random.default_rng(2)
    count, steps, persistence, spread = 3000, 75, 0.95, 0.3

    def run(seed: Array, returns: Array) -> Tree:
        def update(particles: Array, inputs: Tree) -> Tree:
            key, observed = inputs
            move_key, resample_key = jax.random.split(key)
            particles = persistence * particles + spread * jax.random.normal(move_key, (count,))
            log_weights = norm.logpdf(observed, scale=jnp.exp(particles / 2))
            log_total = logsumexp(log_weights)
            weights = jnp.exp(log_weights - log_total)
            positions = (jnp.arange(count) + jax.random.uniform(resample_key)) / count
            ancestors = jnp.searchsorted(jnp.cumsum(weights), positions)
            return particles[ancestors], (weights @ particles, log_total - jnp.log(count))

        first_key, key = jax.random.split(jax.random.key(seed))
        particles = jax.random.normal(first_key, (count,))
        _, (means, log_likelihoods) = lax.scan(update, particles, (jax.random.split(key, steps), returns))
        return means, log_likelihoods.sum()

    return run, (np.uint32(3), rng.standard_normal(steps) * np.exp(np.sin(np.arange(steps) / 9) / 2))


def case_viterbi() -> Case:
    """The likeliest path through a hidden Markov model, for a batch of sequences."""
    rng = np.random.default_rng(3)
    states, symbols, sequences, length = 45, 300, 20, 250

    def decode(log_transition: Array, log_emission: Array, observed: Array) -> Tree:
        def forward(best: Array, symbol: Array) -> Tree:
            scores = best[:, None] + log_transition
            return scores.max(0) + log_emission[:, symbol], scores.argmax(0)

        def backward(state: Array, pointers: Array) -> Tree:
            return pointers[state], state

        best, pointers = lax.scan(forward, log_emission[:, observed[0]], observed[1:])
        first, rest = lax.scan(backward, best.argmax(), pointers, reverse=True)
        return jnp.concatenate([first[None], rest]), best.max()

    log_transition = np.log(rng.dirichlet(np.ones(states), states)).astype(np.float32)
    log_emission = np.log(rng.dirichlet(np.ones(symbols), states)).astype(np.float32)
    observed = rng.integers(symbols, size=(sequences, length), dtype=np.int32)
    return jax.vmap(decode, (None, None, 0)), (log_transition, log_emission, observed)
