"""Fits a predator-prey model to noisy counts, by gradients through Diffrax's adaptive solver."""

from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import optax

jax.config.update("jax_enable_x64", True)

TRUE_RATES = {"birth": 1.1, "predation": 0.4, "conversion": 0.1, "death": 0.4}


def lotka_volterra(time: Any, populations: jax.Array, rates: jax.Array) -> jax.Array:
    (prey, predators), (birth, predation, conversion, death) = populations, rates
    return jnp.array([prey * (birth - predation * predators), predators * (conversion * prey - death)])


def solve(rates: jax.Array) -> Any:
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(lotka_volterra),
        diffrax.Tsit5(),
        t0=0,
        t1=12,
        dt0=None,
        y0=jnp.array([10.0, 5.0]),
        args=rates,
        saveat=diffrax.SaveAt(ts=jnp.linspace(0, 12, 50)),
        stepsize_controller=diffrax.PIDController(rtol=1e-8, atol=1e-8),
    )
    return solution.ys


@jax.jit
@jax.value_and_grad
def misfit_and_gradient(log_rates: jax.Array, counts: jax.Array) -> jax.Array:
    return jnp.mean(jnp.log(solve(jnp.exp(log_rates)) / counts) ** 2)


def fit(steps: int = 300) -> dict[str, jax.Array]:
    exact = solve(jnp.array(list(TRUE_RATES.values())))
    counts = exact * jnp.exp(0.03 * jax.random.normal(jax.random.key(0), exact.shape))

    log_rates = jnp.log(jnp.array([0.8, 0.3, 0.15, 0.5]))
    optimizer = optax.adam(0.05)
    state = optimizer.init(log_rates)
    gradients = []
    for step in range(1, steps + 1):
        misfit, gradient = misfit_and_gradient(log_rates, counts)
        updates, state = optimizer.update(gradient, state)
        log_rates += updates
        gradients.append(gradient)
        if step % 50 == 0:
            print(f"step {step:4}: misfit {misfit:.6f}")
    return {"rates": jnp.exp(log_rates), "gradients": jnp.array(gradients)}


if __name__ == "__main__":
    results = fit()
    for (name, truth), rate in zip(TRUE_RATES.items(), results["rates"], strict=True):
        print(f"{name:>10}: {rate:.3f}, truly {truth}")
    print(f"on {jax.default_backend()}")
