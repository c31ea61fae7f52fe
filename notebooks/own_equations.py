# %% [markdown]
# # Your own equations
#
# Write update rules or a potential in SymPy, and get solutions, branches and transitions.
# [Your own equations](../docs/equations.md) lists the functions and the limits.

# %%
import matplotlib.pyplot as plt
import numpy as np
import sympy
from sympy import log, sech, sqrt, tanh

import meanfield as mf

m, q, z, h, T = sympy.symbols("m q z h T")

# %% [markdown]
# ## From an update rule
#
# The replica-symmetric overlap of the Sherrington-Kirkpatrick spin glass. Every symbol that is neither an unknown nor
# averaged over is a parameter, passed by its name.

# %%
field = (sqrt(q) * z + h) / T
glass = mf.Equations({q: mf.gaussian_mean(tanh(field) ** 2, z)}, where=[q >= 0])
found = glass.solve({q: 0.9}, T=0.5, h=0)
print(f"q = {found[q]:.10f}, stable: {found.stable}, residual: {found.residual:.0e}")

# %% [markdown]
# `stable` speaks of these equations only. Replica symmetry needs a condition of its own, the replicon, and `zeros`
# finds where that changes its sign: the de Almeida-Thouless line.

# %%
replicon = 1 - mf.gaussian_mean(sech(field) ** 4, z) / T**2
print(f"replicon: {found.evaluate(replicon):.6f}")

fields = np.linspace(0.02, 1, 12)
line = [glass.branches(T, (0.2, 1.2), starts=[{q: 0.9}], h=one).zeros(replicon)[0] for one in fields]
_, ax = plt.subplots(layout="constrained")
ax.plot(line, fields, "o-")
labels = ax.set(xlabel="T", ylabel="h", title="Replica symmetry fails to the left")

# %% [markdown]
# ## From a potential
#
# A potential also ranks the solutions, so it gives first-order transitions. A magnet whose spins interact in threes
# has the energy −m³ per spin. Its ordered branch appears at a fold, and wins at a crossing.

# %%
entropy = -(1 + m) / 2 * log((1 + m) / 2) - (1 - m) / 2 * log((1 - m) / 2)
magnet = mf.Equations.from_potential(-(m**3) - T * entropy, {m: "min"}, where=[m > -1, m < 1])
diagram = magnet.branches(T, (1, 2), starts=[{m: 0}, {m: 0.95}])
ax = diagram.plot()
print("folds:", diagram.folds, "crossings:", diagram.crossings)

# %% [markdown]
# **A branch that no start reaches, and that touches no other, is not found.** Hence the two starts above. Between
# the crossing and the fold there are three solutions:

# %%
for solution in diagram.at(1.6):
    print(f"m = {solution[m]:.6f}, potential: {solution.potential:.6f}, stable: {solution.stable}")

# %% [markdown]
# Any expression can be evaluated at a solution, or drawn along the branches.

# %%
ax = diagram.plot(expression=entropy)
label = ax.set_ylabel("entropy")

# %% [markdown]
# ## From a Python function
#
# `mf.fixed_point` needs no SymPy. This is a ring of 200 spins in random fields.

# %%
random_fields = np.random.default_rng(0).normal(scale=0.5, size=200)


def update(spins: np.ndarray) -> np.ndarray:
    return np.tanh(0.45 * (np.roll(spins, 1) + np.roll(spins, -1)) + random_fields)


ring = mf.fixed_point(update, np.zeros(200), bounds=(-1, 1))
print(ring)
ax = ring.plot()
