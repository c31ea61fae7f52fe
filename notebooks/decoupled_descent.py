# %% [markdown]
# # Decoupled descent
#
# After Lovig, arXiv:2604.27883, which we know from its abstract and commentary. The algorithm and its theory here are
# our derivation, and may differ from the paper's. [Data reuse](../docs/descent.md) has the equations.

# %%
import matplotlib.pyplot as plt

import meanfield as mf

# %% [markdown]
# ## A train loss that is the test loss
#
# Logistic regression on two Gaussian clusters, with two samples per dimension. Plain descent reuses its samples, so
# its train loss keeps falling while its test loss does not. Decoupled descent removes each sample's effect on its own
# prediction, and in the theory its two curves coincide.

# %%
task = mf.descent.Mixture([[1, 0], [-1, 0]], labels=[1, -1], alpha=2, init=[0, 0.5], ridge=0.05)
optimizer = mf.GradientDescent(rate=1.0, steps=20)

_, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, decoupled in zip(axes, (False, True), strict=True):
    theory = mf.descent.solve(task, optimizer, decoupled=decoupled)
    simulation = mf.descent.simulate(task, optimizer, dim=400, decoupled=decoupled, rng=0)
    simulation.plot(theory.plot(ax)).set_title(f"{decoupled=}")

# %% [markdown]
# ## Stopping without a validation set
#
# Decoupled descent reports overfitting and does not prevent it. Stop each run where its own train loss is least.

# %%
for run, (train, test) in enumerate(zip(simulation.runs.train_loss, simulation.runs.test_loss, strict=True)):
    step = train.argmin()
    print(f"run {run}: stop at step {step} with test loss {test[step]:.3f}; best {test.min():.3f}, last {test[-1]:.3f}")

# %% [markdown]
# ## The same estimate for plain descent
#
# `certificate=True` leaves training as it is, and estimates the test loss from the training set alone.

# %%
plain = mf.descent.simulate(task, optimizer, dim=400, certificate=True, rng=0)
ax = plain.plot()

# %% [markdown]
# ## XOR
#
# Four clusters need two hidden units and a trained head. The train loss still follows the test loss.

# %%
xor = mf.descent.simulate(mf.descent.Mixture.xor(), mf.GradientDescent(0.5, 40), dim=400, decoupled=True, rng=0)
ax = xor.plot()

# %% [markdown]
# [Your own data](own_data.py) applies this to real rows, as a scikit-learn classifier.
