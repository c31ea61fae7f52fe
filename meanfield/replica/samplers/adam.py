"""ADAM on a student that may be wider than its teacher, and that trains its readouts too."""

import math
from collections.abc import Iterator

import numpy as np

from ...numerics.slices import blocks
from .design import whole_part
from .devices import block_length
from .instance import Instance
from .network import Batch, Network

_MOMENTUM, _MEMORY, _SMALLEST_ROOT = 0.9, 0.999, 1e-8


def student_sizes(sizes: tuple[int, ...], student_width: float) -> tuple[int, ...]:
    """Return d, and the student's widths."""
    return (sizes[0], *(whole_part(student_width * size) for size in sizes[1:]))


class AdamRun:
    """The rate applies to W/√(inputs of the layer) and to v. There is no weight decay."""

    def __init__(
        self,
        instance: Instance,
        from_teacher: bool,
        rng: np.random.Generator,
        student_width: float = 1.0,
        rate: float = 0.01,
        batch: float = 0.25,
    ) -> None:
        design, device = instance.design, instance.device
        self.instance, self.network = instance, Network(design, device, student_sizes(design.sizes, student_width))
        width = self.network.shapes[-1][0]
        scales = np.concatenate(
            [*(np.full(math.prod(shape), shape[1] ** 0.5) for shape in self.network.shapes), np.ones(width)]
        )
        start = rng.uniform(-1, 1, len(scales)) / scales  # far below the teacher's size
        start[-width:] = design.readouts[(2 * np.arange(width) + 1) * len(design.readouts) // (2 * width)]
        if from_teacher:
            start[:-width] = instance.teacher
        self.position, self.rates = device.put_double(start), device.put_double(rate * scales)
        self.mean, self.square = (device.xp.zeros_like(self.position) for _ in range(2))
        size = batch if isinstance(batch, int) else whole_part(batch * instance.samples)
        self.batch_size = min(max(size, 1), instance.samples)
        self.batches, self.iterations = self._batches(rng), 0

    @property
    def parameters(self) -> np.ndarray:
        return self.instance.device.get(self.position)

    def advance(self, iterations: int) -> None:
        design, xp = self.instance.design, self.network.xp
        # The Gaussian channel has the mean squared loss. Noiseless signs borrow the probit loss of unit noise.
        noise = (design.noise or 1.0) if design.probit else 0.5
        for _ in range(iterations):
            gradient = self.network.energy_and_gradient(self.position, next(self.batches), noise)[1] / self.batch_size
            self.iterations += 1
            self.mean += (1 - _MOMENTUM) * (gradient - self.mean)
            self.square += (1 - _MEMORY) * (gradient * gradient - self.square)
            roots = xp.sqrt(self.square / (1 - _MEMORY**self.iterations)) + _SMALLEST_ROOT
            self.position = self.position - self.rates * self.mean / ((1 - _MOMENTUM**self.iterations) * roots)

    def _batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Reshuffle every epoch, and leave out the samples that do not fill a batch."""
        instance, device, size = self.instance, self.instance.device, self.batch_size
        rows = device.xp.empty((instance.samples, instance.design.sizes[0]), dtype=device.dtype, device=device.place)
        labels, length = device.put(instance.labels), instance.inputs[0].shape[1]
        for part, block in zip(blocks(instance.samples, length), instance.inputs, strict=True):
            rows[part] = block.T
        length = block_length(max(map(max, self.network.shapes)), device.is_gpu)
        while True:
            order = device.xp.asarray(rng.permutation(instance.samples), device=device.place)
            for first in range(0, instance.samples - size + 1, size):
                parts = (order[part] for part in blocks(first + size, length, first))
                yield ((device.xp.take(rows, part, axis=0).T, labels[part]) for part in parts)
