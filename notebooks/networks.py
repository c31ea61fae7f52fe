# %% [markdown]
# # Bayes-optimal networks
#
# After Barbier, Camilli, Nguyen, Pastore and Skerk, arXiv:2510.24616. Our equations are reconstructed from the
# authors' numerics, not from the paper's text, and the theory is a replica conjecture.
# [Bayes-optimal networks](../docs/replica.md) has the conventions, and [Papers](../docs/papers.md) the paper's results.

# %%
import matplotlib.pyplot as plt
import numpy as np

import meanfield as mf

# %% [markdown]
# ## Every branch
#
# A teacher has d inputs and d/2 hidden units, and gives α·d² noisy labels. On the universal branch the student knows
# no single unit. A specialized branch appears at the spinodal, and takes over at the first-order transition.

# %%
net = mf.replica.MLP("tanh2", width_ratios=0.5, noise_variance=0.1)
equilibrium = mf.replica.solve(net, np.linspace(0.1, 5, 300))

_, ax = plt.subplots(layout="constrained")
ax.plot(equilibrium.alpha, equilibrium.test_error, color="gold", linewidth=6, label="equilibrium")
for branch in mf.replica.branches(net, (0.1, 5)):
    branch.plot(ax)

print(equilibrium.status)
for transition in mf.replica.transitions(net, (0, 5)):
    print(f"{transition.kind} at α = {transition.alpha:.6f}")

# %% [markdown]
# ## Finite networks
#
# Hamiltonian Monte Carlo from the teacher follows the informed branch. At d = 20, expect a gap of a few times 1/d.

# %%
alpha = [3, 4, 5]
sampled = mf.replica.simulate(net, alpha, dim=20, start="teacher", runs=4, steps=60, rng=0)
ax = sampled.plot(mf.replica.solve(net, np.linspace(2, 6, 100), branch="informed").plot())
print("equilibrated:", sampled.equilibrated)
print("simulation / theory − 1:", mf.compare(mf.replica.solve(net, alpha, branch="informed"), sampled).deviation)

# %% [markdown]
# ## Units with large readouts specialize first
#
# ReLU has a quadratic part, so the potential rests on a moment matching, and `status` says so.

# %%
relu = mf.replica.MLP("relu", width_ratios=0.5, noise_variance=0.1, readouts="four_point")
result = mf.replica.solve(relu, np.linspace(0.1, 10, 100))
_, ax = plt.subplots(layout="constrained")
ax.plot(result.alpha, result.overlaps["Q"], label=[f"|v| = {v:.2f}" for v in result.amplitudes])
ax.set(xlabel="α = samples / d²", ylabel="overlap Q with the teacher's unit", title=f"status: {result.status}")
legend = ax.legend()

# %% [markdown]
# ## Depth
#
# The theory of [any depth](../docs/deep.md) needs an activation with no constant, linear or quadratic part. Each
# layer delays the transition.

# %%
activation = mf.Activation("tanh2").nonlinear_part().normalized()
_, ax = plt.subplots(layout="constrained")
for depth in (1, 2, 3, 4):
    result = mf.replica.solve(mf.replica.MLP(activation, [1] * depth, 0.1), np.linspace(0.1, 25, 300))
    ax.semilogy(result.alpha, result.test_error, label=f"{depth=}")
ax.set(xlabel="α = samples / d²", ylabel="test error")
legend = ax.legend()
