"""One teacher with its training and test data."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import ConvergenceError
from ...numerics.slices import blocks
from .design import Design
from .devices import STRIP, Device, block_length
from .network import Network

_LARGEST_OUTPUT = 1e15
"""Its square still fits in single precision."""


def held_out_samples(dim: int) -> int:
    """Return a size of the test set at which its noise stays below the scatter between teachers."""
    return max(10_000, dim * dim)


class Instance:
    """A random problem. All its numbers come from NumPy, so every device and method sees the same ones."""

    def __init__(self, design: Design, samples: int, device: Device, rng: np.random.Generator) -> None:
        self.design, self.samples, self.device = design, samples, device
        self.network = Network(design, device)
        self.teacher = self.draw_weights(rng)
        self.inputs = list(self.draw_inputs(samples, rng))
        self.test_inputs = list(self.draw_inputs(held_out_samples(design.sizes[0]), rng))
        self.outputs, self.test_outputs = (
            device.get(self.network.outputs(self.teacher, inputs)) for inputs in (self.inputs, self.test_inputs)
        )
        if not (np.abs(np.r_[self.outputs, self.test_outputs]) < _LARGEST_OUTPUT).all():
            raise ConvergenceError("the teacher's output overflows: the activations grow too fast for this depth")
        self.labels = self.outputs + math.sqrt(design.noise) * rng.standard_normal(samples)
        if design.probit:
            self.labels = np.where(self.labels > 0, 1.0, -1.0)
        self.batch = list(zip(self.inputs, self.split(self.labels), strict=True))

    def draw_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Return parameters from the prior."""
        count = self.network.edges[-1]
        return rng.choice([-1.0, 1.0], count) if self.design.is_binary else rng.standard_normal(count)

    def draw_inputs(self, count: int, rng: np.random.Generator) -> Iterator[Any]:
        """Yield blocks of fresh inputs. The inputs do not depend on the length of a block."""
        design, length = self.design, block_length(max(self.design.sizes), self.device.is_gpu)
        dim, roots = design.sizes[0], np.sqrt(design.spectrum).astype(design.dtype)[:, None]
        for part in blocks(count, length):
            block = np.empty((dim, part.stop - part.start), design.dtype)
            for columns in blocks(block.shape[1], STRIP):
                strip = block[:, columns]
                np.multiply(rng.standard_normal(strip.shape, np.float32), roots, out=strip)
            yield self.device.put(block)

    @cached_property
    def joined_inputs(self) -> Any:
        """The training inputs in one array."""
        return self.device.xp.concat(self.inputs, axis=1)

    def split(self, values: np.ndarray) -> list[Any]:
        """Put one number per training sample on the device, in the blocks of the inputs."""
        values, length = self.device.put(values), self.inputs[0].shape[1]
        return [values[part] for part in blocks(self.samples, length)]

    def mismatch(self, first: np.ndarray, second: np.ndarray) -> float:
        """Return the mean squared difference of two outputs, or for the sign channel the share of differing signs."""
        return float(np.mean((first > 0) != (second > 0))) if self.design.probit else mean_square(first - second)

    def errors(self, outputs: np.ndarray, test_outputs: np.ndarray) -> dict[str, Any]:
        """Return the errors of a predictor, from its outputs on the training and the test inputs."""
        if not (np.abs(test_outputs) < _LARGEST_OUTPUT).all():
            raise ConvergenceError("the student's output overflows; lower the rate, or use tamer activations")
        return {
            "test_error": self.mismatch(test_outputs, self.test_outputs),
            "output_error": mean_square(test_outputs - self.test_outputs),
            "train_error": self.mismatch(outputs, self.labels),
        }


def mean_square(values: np.ndarray) -> float:
    """Return the mean of the squares."""
    return float(np.vdot(values, values)) / values.size
