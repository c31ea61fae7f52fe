# %% [markdown]
# # Update pressure
#
# After arXiv:2610.01425, which we know from its abstract and one review: as fitting goes on, updates move from shared
# features to each example's private ones. Every formula and the task are our reconstruction, so values are not
# comparable with the paper's. [Update pressure](../docs/pressure.md) has the definitions and the measurements.
#
# The last section needs PyTorch.

# %%
import matplotlib.pyplot as plt
import numpy as np
import torch

import meanfield as mf

# %% [markdown]
# ## The readout
#
# The density measures how differently examples spread their gradients, here the rows, over the coordinates. It is 0
# if all spread them alike, and largest if each has a coordinate of its own.

# %%
labels = [0, 0, 1, 1]
print(mf.pressure.density(np.ones((4, 4)), labels))
print(mf.pressure.density(np.eye(4), labels))

# %% [markdown]
# ## The mechanism
#
# The loss has a shared part that falls fast and transfers to new data, and a private part that falls slowly and
# transfers little. In this sketch the density and the gap rise together by construction.

# %%
times = np.geomspace(0.01, 100, 200)
ax = mf.pressure.two_component(times, rates=(1, 0.2), transfers=(1, 0.1), private_share=0.5).plot()

# %% [markdown]
# ## A trained network, and a control
#
# On a task with private features, the density of the head follows the gap between train and validation accuracy.
# With fresh data in every epoch there is no gap, yet the density rises too: **a rising density is no evidence of
# overfitting.** The two panels have very different scales for the gap.

# %%
_, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
for ax, fresh_data in zip(axes, (False, True), strict=True):
    task = mf.pressure.simulate(0.5, runs=3, epochs=15, fresh_data=fresh_data, rng=0)
    task.plot(ax).set_title(f"{fresh_data=}")
    print(f"{fresh_data=}: final gap {task.final_gap:.3f}")
    print(mf.pressure.association(task.runs.total, task.runs.gap, task.lag))

# %% [markdown]
# ## Your PyTorch model
#
# A monitor reads the gradients of fixed training examples, and leaves training as it was. Layers can move in opposite
# directions, so look at several.

# %%
torch.manual_seed(0)
x = torch.randn(300, 20)
y = (x[:, :3] + torch.randn(300, 3)).argmax(dim=1)
model = torch.nn.Sequential(torch.nn.Linear(20, 32), torch.nn.ReLU(), torch.nn.Linear(32, 3))
loss, optimizer = torch.nn.CrossEntropyLoss(), torch.optim.SGD(model.parameters(), lr=0.5)

monitor = mf.pressure.Monitor(model, loss, probes=x[:100], labels=y[:100])
for step in range(300):
    if step % 10 == 0:
        monitor.record(step)
    optimizer.zero_grad()
    loss(model(x), y).backward()
    optimizer.step()
ax = monitor.history.plot()
