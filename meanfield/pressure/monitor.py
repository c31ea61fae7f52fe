"""Per-layer readouts of a PyTorch model while it trains."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..validation import check_count, check_number
from .readout.moments import Readout
from .results import Density, History

if TYPE_CHECKING:
    import torch


class Monitor:
    """Record the density and coherence of per-example gradients on fixed probes, layer by layer.

    For each layer, a record is the `density` of::

        g_i = ∂ loss(model(probe i alone), label i) / ∂ (the layer's parameters)

    with the model in evaluation mode. The model's gradients, modes and buffers, and the global random states, are left
    as they were. The readout describes training and is not an estimate of the train-validation gap.

    Parameters
    ----------
    torch_model : torch.nn.Module
    loss : callable
        ``loss(outputs, labels)``, with any reduction. A loss that cannot take a Hugging Face output gets its logits.
    probes : tensor, tuple or dict
        Training examples along the first axis. A tuple or dict is spread over the model's arguments if it fits them.
    labels : tensor
        The loss's targets, with probes along the first axis.
    layers : str or sequence of str, optional
        Names of modules or of parameters. A module stands for all the trainable parameters in it. By default, every
        innermost module that has some.
    classes : array_like, optional
        Groups for `within` and `between`. By default the labels if they are whole numbers or one-hot rows, and
        otherwise one group.
    batch_size : int
        The most probes in one pass through the model. Lower it to save memory.

    Examples
    --------
    >>> import torch
    >>> import meanfield as mf
    >>> model = torch.nn.Sequential(torch.nn.Linear(5, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    >>> monitor = mf.pressure.Monitor(model, torch.nn.CrossEntropyLoss(), torch.randn(20, 5), torch.arange(20) % 2)
    >>> list(monitor.record())
    ['0', '2']
    >>> monitor.history["2"].total.shape
    (1,)
    """

    def __init__(
        self,
        torch_model: "torch.nn.Module",
        loss: Callable[[Any, Any], Any],
        probes: Any,
        labels: Any,
        layers: str | Sequence[str] | None = None,
        *,
        classes: ArrayLike | None = None,
        batch_size: int = 256,
    ) -> None:
        try:
            import torch  # noqa: F401
        except ImportError as error:
            raise ImportError(
                "Monitor needs PyTorch: install torch, or this package's extra 'torch'. "
                "mf.pressure.density reads gradients from any framework without it."
            ) from error
        from .pytorch.reader import Reader
        from .pytorch.subject import Subject

        self._subject = Subject(torch_model, loss, probes, labels, layers, classes)
        self._reader = Reader(self._subject, check_count("batch_size", batch_size))
        self._times: list[float] = []
        self._records: list[list[Readout]] = []

    @property
    def layers(self) -> tuple[str, ...]:
        """The names of the monitored layers."""
        return tuple(self._subject.layers)

    @property
    def history(self) -> History:
        """Every record so far, as arrays indexed [time, layer]."""
        if not self._records:
            raise ValueError("the monitor has no history yet; call record() first")
        subject = self._subject
        columns = np.moveaxis(np.array(self._records, dtype=float), -1, 0)
        return History(
            model={
                "module": type(subject.model).__name__,
                "probes": len(subject.classes),
                "coordinates": subject.coordinates,
            },
            times=np.array(self._times),
            layers=np.array(self.layers),
            **dict(zip(Readout._fields, columns, strict=True)),
        )

    def record(self, time: float | None = None) -> dict[str, Density]:
        """Read the probes, add the result to `history`, and return it by layer.

        `time` labels the record, such as a step or an epoch. By default it is 0, and then 1 more than the last.
        """
        if time is None:
            time = self._times[-1] + 1 if self._times else 0
        time = check_number("time", time)
        subject, readouts = self._subject, self._reader.read()
        self._records.append([readouts[layer] for layer in self.layers])
        self._times.append(time)
        return {name: Density.of(readouts[name], subject.classes, subject.coordinates[name]) for name in self.layers}

    def __repr__(self) -> str:
        return (
            f"<Monitor layers: {len(self.layers)}; probes: {len(self._subject.classes)}; records: {len(self._times)}>"
        )
