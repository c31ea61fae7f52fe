# %% [markdown]
# # Your own data
#
# Replace `X` and `y` with your features or embeddings and your targets. Here they are scikit-learn's copy of the UCI
# handwritten digits, and the target is the digit's parity. [Spectra](../docs/spectra.md) has the details.

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split

import meanfield as mf

images, digit = load_digits(return_X_y=True)
X, y = images / 16, 1 - 2 * (digit % 2)

# %% [markdown]
# ## Predict a training run
#
# The theory sees only the spectrum, and predicts the error on fresh rows. It treats rows as Gaussian, so check it:
# `simulate` trains on subsets of the real rows, and tests on the rest.

# %%
spectrum = mf.Spectrum.from_features(X, y)
model = mf.dmft.Regression(spectrum, samples=200, ridge=0.01)
times = np.geomspace(1e-4, 1e3, 29)
ax = mf.dmft.simulate(model, times, runs=100, rng=0).plot(mf.dmft.solve(model, times).plot())
print(spectrum)
print(mf.dmft.early_stopping(model))

# %% [markdown]
# ## Where it fails
#
# Near samples = rank (61 here) with little ridge, real runs are far from the prediction, and scatter widely.

# %%
for samples, ridge in ((80, 1e-4), (80, 1), (900, 1e-4)):
    case = mf.dmft.Regression(spectrum, samples, ridge)
    both = mf.compare(mf.dmft.solve(case, np.inf), mf.dmft.simulate(case, np.inf, runs=400, rng=0))
    print(f"{samples=}, {ridge=}: simulation / theory − 1 = {both.deviation:+.1%} ± {both.deviation_stderr:.1%}")

# %% [markdown]
# ## Would more samples help, or a kernel?
#
# A spectrum predicts up to as many samples as it has rows. Compute a Gram matrix in float64.

# %%
kernel = mf.Spectrum.from_kernel(rbf_kernel(X[:1000], gamma=0.1), y[:1000])
samples = np.geomspace(10, 1000, 60)
_, ax = plt.subplots(layout="constrained")
for name, features in (("pixels", spectrum), ("RBF kernel", kernel)):
    curve = mf.dmft.learning_curve(mf.dmft.Regression(features, 200, ridge=0.1), samples)
    ax.loglog(samples, curve.test_error, label=name)
ax.set(xlabel="samples", ylabel="test error")
legend = ax.legend()

# %% [markdown]
# ## Try an optimizer before you run it
#
# This is `torch.optim.SGD(lr=0.01, momentum=0.9)` with `MSELoss`, on batches of about 32. Our rate is twice its `lr`.

# %%
model = mf.dmft.Regression(spectrum, samples=200, reduction="mean")
sgd = mf.GradientDescent(rate=0.02, steps=300, momentum=0.9, batch=32)
ax = mf.compare(mf.dmft.solve(model, sgd), mf.dmft.simulate(model, sgd, runs=30, rng=0)).plot()

# %% [markdown]
# A rate that would diverge is refused, with the largest one that would not.

# %%
try:
    mf.dmft.solve(model, mf.GradientDescent(rate=0.5, steps=300, momentum=0.9))
except ValueError as error:
    print(error)

# %% [markdown]
# ## Classify without a validation set
#
# [The classifier](../docs/descent.md#the-classifier) estimates its own test error from its training rows. The
# held-out rows serve only to check it. If its audit fails, the estimate is `None` and `withheld_reason_` says why.

# %%
X_train, X_test, digit_train, digit_test = train_test_split(X, digit, train_size=300, random_state=0)
classifier = mf.descent.DecoupledClassifier().fit(X_train, digit_train)
if classifier.withheld_reason_:
    print(classifier.withheld_reason_)
else:
    print(f"certified error: {classifier.certified_error_:.3f} ± {classifier.certified_error_stderr_:.3f}")
print(f"held-out error: {1 - classifier.score(X_test, digit_test):.3f}")
print(f"train error: {1 - classifier.score(X_train, digit_train):.3f}")
