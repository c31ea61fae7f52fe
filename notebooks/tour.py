# %% [markdown]
# # A five-minute tour
#
# A model describes a problem. `solve` gives its large-size theory, `simulate` measures it at a finite size, and
# `mf.compare` joins the two. The first call of each kind after installing compiles for 10 to 40 s.
#
# These notebooks are jupytext files. `jupytext --to ipynb notebooks/*.py` converts them for Jupyter.

# %%
import matplotlib.pyplot as plt
import numpy as np
import sympy
import xarray

import meanfield as mf

# %% [markdown]
# ## One model, two verbs
#
# Linear regression on 100 noisy samples, with feature variances that fall as a power law, trained by gradient flow.
# Errors are mean squared errors, and the test error leaves out the label noise.

# %%
spectrum = mf.Spectrum.power_law(1.5, modes=200)
model = mf.dmft.Regression(spectrum, samples=100, ridge=0.01, noise_variance=0.2)
times = np.geomspace(1e-3, 1e3, 31)

theory = mf.dmft.solve(model, times)
simulation = mf.dmft.simulate(model, times, runs=100, rng=0)
ax = simulation.plot(theory.plot())

# %% [markdown]
# Two errors separate a prediction from a real system: the solver's own, and the far larger one of finite size.

# %%
print(f"numerical error: {theory.numerical_error.max():.0e}")
print(f"simulation / theory − 1: at most {abs(mf.compare(theory, simulation).deviation).max():.1%}")

# %% [markdown]
# ## Sweep and save
#
# `mf.sweep` calls a function on a grid and returns an `xarray.Dataset`. With `cache=folder` it resumes after a kill.


# %%
def best_stop(samples: int, noise_variance: float) -> float:
    return mf.dmft.early_stopping(mf.dmft.Regression(spectrum, samples, noise_variance=noise_variance)).test_error


table = mf.sweep(best_stop, samples=[30, 100, 300, 1000, 3000], noise_variance=[0.1, 0.3, 1.0])
_, ax = plt.subplots(layout="constrained")
lines = table.value.rename("test error at the best time").plot.line(ax=ax, x="samples", xscale="log", yscale="log")

# %% [markdown]
# Every result saves itself. This writes `curve.nc`, with the model, into the current folder.

# %%
theory.save("curve.nc")
print(xarray.load_dataset("curve.nc"))

# %% [markdown]
# ## A phase transition in a neural network
#
# The least error that any method can reach on a teacher network with d inputs, from α·d² samples. It drops when the
# student's hidden units find the teacher's.

# %%
net = mf.replica.MLP("tanh2", width_ratios=0.5, noise_variance=0.1)
ax = mf.replica.solve(net, np.linspace(0.1, 5, 300)).plot()
for transition in mf.replica.transitions(net, (0, 5)):
    print(f"{transition.kind} at α = {transition.alpha:.6f}")

# %% [markdown]
# ## Any self-consistent equation

# %%
m, h = sympy.symbols("m h")
magnet = mf.Equations({m: sympy.tanh(2 * m + h)})
ax = magnet.branches(h, (-1, 1), starts=[{m: 1}]).plot()

# %% [markdown]
# ## Next
#
# | Notebook | Subject |
# |---|---|
# | [regression](regression.py) | Training dynamics of regression, arXiv:2602.23039 |
# | [networks](networks.py) | Bayes-optimal networks, arXiv:2510.24616 |
# | [decoupled_descent](decoupled_descent.py) | A train loss that tracks the test loss, arXiv:2604.27883 |
# | [update_pressure](update_pressure.py) | How gradients spread over coordinates, arXiv:2610.01425 |
# | [own_data](own_data.py) | Predictions from your features or kernel |
# | [own_equations](own_equations.py) | Solutions and transitions of your equations |
