"""Samples the posterior of a hierarchical logistic regression with NumPyro's NUTS."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

TRUE_SLOPES = (1.0, -0.5, 0.0)
GROUPS, ROWS = 8, 600


def make_data() -> tuple[Any, Any, Any]:
    rng = np.random.default_rng(0)
    features, groups = rng.standard_normal((ROWS, len(TRUE_SLOPES))), rng.integers(GROUPS, size=ROWS)
    logits = features @ TRUE_SLOPES + rng.normal(0, 0.7, GROUPS)[groups]
    return features, groups, (rng.logistic(size=ROWS) < logits).astype(int)


def model(features: jax.Array, groups: jax.Array, outcomes: jax.Array) -> None:
    slopes = numpyro.sample("slopes", dist.Normal(0, 2).expand([features.shape[1]]).to_event())
    spread = numpyro.sample("spread", dist.HalfNormal(1))
    with numpyro.plate("groups", GROUPS):
        intercepts = numpyro.sample("intercepts", dist.Normal(0, spread))
    with numpyro.plate("rows", len(outcomes)):
        numpyro.sample("outcomes", dist.Bernoulli(logits=features @ slopes + intercepts[groups]), obs=outcomes)


def sample(draws: int = 1000) -> dict[str, jax.Array]:
    """Draws by name, each of shape (chains, draws, ...)."""
    # The progress bar would return to Python after every draw.
    mcmc = MCMC(
        NUTS(model), num_warmup=500, num_samples=draws, num_chains=2, chain_method="vectorized", progress_bar=False
    )
    mcmc.run(jax.random.key(0), *map(jnp.asarray, make_data()))
    return dict(mcmc.get_samples(group_by_chain=True))


if __name__ == "__main__":
    results = sample()
    numpyro.diagnostics.print_summary(results)
    print(f"the true slopes are {TRUE_SLOPES}; on {jax.default_backend()}")
