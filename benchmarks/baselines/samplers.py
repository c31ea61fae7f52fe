"""What the samplers are timed against. Run as a module it is the JAX side, in any environment."""

import math
import os
import sys
import time

import numpy as np
from timing import best_time


def numpy_flips(activation, inputs, labels, weights, noise, proposals, rng):
    """Return the seconds per Metropolis proposal in NumPy, which keeps the fields and residuals as ours does."""
    width, dim = weights.shape
    fields = weights @ inputs / math.sqrt(dim)
    residuals = activation(fields).sum(axis=0) / math.sqrt(width) - labels
    allowances, start = rng.standard_exponential(proposals), time.process_time()
    for place, allowance in enumerate(allowances):
        i, j = divmod(place % weights.size, dim)
        proposed = fields[i] - 2 * weights[i, j] / math.sqrt(dim) * inputs[j]
        change = (activation(proposed) - activation(fields[i])) / math.sqrt(width)
        if change @ (change + 2 * residuals) / (2 * noise) < allowance:
            fields[i], weights[i, j] = proposed, -weights[i, j]
            residuals += change
    return (time.process_time() - start) / proposals


def jax_side(problem):
    """Time the jitted gradient of the tanh 2x network and, if asked, draw from its posterior with NumPyro's NUTS."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # XLA sizes its thread pool by this
    import jax
    import jax.numpy as jnp
    from numpyro.infer.hmc import hmc

    inputs, labels, teacher = (jnp.asarray(problem[name], jnp.float32) for name in ("inputs", "labels", "teacher"))
    (width, dim), noise = teacher.shape, float(problem["noise"])

    def energy(weights, inputs, labels):
        residuals = jnp.tanh(inputs @ weights.T * (2 / math.sqrt(dim))).sum(axis=1) / math.sqrt(width) - labels
        return residuals @ residuals / (2 * noise) + jnp.sum(weights**2) / 2

    gradient = jax.jit(jax.value_and_grad(energy))
    found = {"gradient": jax.block_until_ready(gradient(teacher, inputs, labels))[1]}
    found["gradient_seconds"] = best_time(lambda: jax.block_until_ready(gradient(teacher, inputs, labels)))
    if count := int(problem["draws"]):
        warm_up, data = int(problem["warm_up"]), (inputs, labels)
        initialize, advance = hmc(potential_fn_gen=lambda *data: lambda weights: energy(weights, *data), algo="NUTS")
        settings = {"target_accept_prob": 0.65, "max_tree_depth": 7, "adapt_mass_matrix": bool(problem["adapt_mass"])}
        state = initialize(teacher, warm_up, step_size=0.03, model_args=data, rng_key=jax.random.key(0), **settings)
        advance, draws = jax.jit(advance), []
        for iteration in range(warm_up + count):
            if iteration == warm_up:
                start, draws = time.process_time(), []
            state = advance(state, data)
            draws.append((np.asarray(state.z), int(state.num_steps)))
        found["seconds"] = time.process_time() - start
        found["draws"], found["leaps"] = map(np.array, zip(*draws, strict=True))
    return found


if __name__ == "__main__":
    np.savez(sys.argv[2], **jax_side(np.load(sys.argv[1])))
