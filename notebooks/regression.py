# %% [markdown]
# # Training dynamics of regression
#
# After Kramp, Lindner and Helias, arXiv:2602.23039, which we know from its abstract and a review. The model and the
# setting are the paper's; the teacher, the largest eigenvalue and the way of solving are ours.
# [Regression](../docs/regression.md) has the conventions, and [Papers](../docs/papers.md) the paper's symbols.

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

import meanfield as mf

# %% [markdown]
# ## Langevin training
#
# N = P = 100, eigenvalues i^−3/2, β = 10 and gβ = 10³. Our errors are twice the paper's, which carry a factor ½.
# The dotted levels are time ∞, where the weights are a sample of the Bayesian posterior.

# %%
model = mf.dmft.Regression(mf.Spectrum.power_law(1.5, modes=100), samples=100, ridge=1e-3, temperature=0.1)
times = np.append(np.geomspace(1e-3, 1e4, 36), np.inf)
theory = mf.dmft.solve(model, times)
simulation = mf.dmft.simulate(model, times, runs=400, rng=0)
ax = simulation.plot(theory.plot())

# %% [markdown]
# ## Why the test error rises again
#
# The bias falls throughout. The variance grows, as thermal noise fills the directions that the samples barely hold.

# %%
_, ax = plt.subplots(layout="constrained")
for field in ("test_error", "bias", "variance"):
    ax.loglog(times[:-1], getattr(theory, field)[:-1], label=field)
ax.set(xlabel="time", ylabel="mean squared error")
legend = ax.legend()

# %% [markdown]
# So it pays to stop early, and the sooner the higher the temperature.

# %%
for temperature in (0.01, 0.1, 1):
    print(temperature, mf.dmft.early_stopping(replace(model, temperature=temperature)))

# %% [markdown]
# ## Large modes are learned first
#
# `mode_means` is the part of each teacher weight that is still unlearned. Here all of them start at 1.

# %%
order = mf.dmft.order_parameters(model, times[:-1])
_, ax = plt.subplots(layout="constrained")
for mode in (1, 3, 10, 30, 100):
    ax.semilogx(order.times, order.mode_means[:, mode - 1], label=f"mode {mode}")
ax.set(xlabel="time", ylabel="unlearned share")
legend = ax.legend()

# %% [markdown]
# ## Is 100 large?
#
# The theory is a few percent off at this size. The 1/P term, which is our derivation, removes most of that.

# %%
_, ax = plt.subplots(layout="constrained")
for finite_size in (False, True):
    both = mf.compare(mf.dmft.solve(model, times, finite_size=finite_size), simulation)
    ax.errorbar(times[:-1], both.deviation[:-1], both.deviation_stderr[:-1], fmt="o", label=f"{finite_size=}")
ax.axhline(0, color="gray")
ax.set(xscale="log", xlabel="time", ylabel="simulation / theory − 1")
legend = ax.legend()
