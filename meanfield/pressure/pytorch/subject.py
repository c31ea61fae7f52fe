"""What is monitored: a model, its loss, the probes, and the parameters of each layer."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from ..arguments import check_names
from . import batches
from .confident import ExactErrors, Watch


class Subject:
    """The checked arguments of a monitor. Parameters are held by name, since a model may replace them."""

    def __init__(
        self, model: nn.Module, loss: Callable[[Any, Any], Any], probes: Any, labels: Any, layers: Any, classes: Any
    ) -> None:
        if not isinstance(model, nn.Module):
            raise TypeError(f"torch_model must be a torch.nn.Module, got {type(model).__name__}")
        if not callable(loss) or isinstance(loss, type):
            raise TypeError(f"loss must be a function of (outputs, labels), such as CrossEntropyLoss(); got {loss!r}")
        # These wrappers would split the probes, or wait for other processes.
        self.model = model.module if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel) else model
        self.loss, self.errors = loss, ExactErrors()
        self.held: dict[str, nn.Parameter] = {}
        """All the parameters while the model is borrowed, and otherwise none."""
        self.layers = _choose_layers(self.model, layers)
        parameters = self.parameters(self.layers)
        self.coordinates = {
            layer: sum(parameters[name].numel() * (2 if parameters[name].is_complex() else 1) for name in names)
            for layer, names in self.layers.items()
        }
        first = next(self.model.parameters())
        dtype = first.dtype if first.is_floating_point() else torch.get_default_dtype()
        with torch.inference_mode(False):
            self._labels, count = batches.copy_labels(labels, dtype)
            self._probes = batches.copy_probes(probes, count, dtype)
        self.classes = batches.classes_of(self._labels, classes, count)
        self._spread = _fits_arguments(self.model, self._probes)
        self.copies = 1
        """How often a probe is repeated when it goes through the model alone."""

    def parameters(self, layers: Collection[str]) -> dict[str, nn.Parameter]:
        """Return the parameters of some layers; a tied one stands once, under its first name."""
        present = self.held or dict(self.model.named_parameters())
        try:
            return {name: present[name] for layer in layers for name in self.layers[layer]}
        except KeyError as error:
            raise ValueError(f"the model no longer has the parameter {error}; make a new Monitor") from None

    def batch(self, rows: np.ndarray) -> tuple[Any, Any]:
        """Return the inputs and labels of some probes, on the device of the borrowed model."""
        return batches.take((self._probes, self._labels), rows, next(iter(self.held.values())).device)

    def try_one_probe(self) -> bool:
        """Return whether the loss of the first probe depends on a monitored layer.

        If the probe fails alone, two copies of it may stand in: a bare ``squeeze()`` removes a batch axis of length 1.
        """
        try:
            loss = self.total_loss(*self.batch(np.zeros(1, np.intp)), 1)
        except Exception as error:
            error.add_note("Monitor takes the gradient of each probe alone, in evaluation mode.")
            if any(isinstance(part, _BatchNorm) and part.running_mean is None for part in self.model.modules()):
                raise
            try:
                loss = self.total_loss(*self.batch(np.zeros(2, np.intp)), 2)
            except Exception:
                raise error from None
            self.copies = 2
        return loss.requires_grad

    def total_loss(
        self,
        inputs: Any,
        labels: Any,
        count: int,
        model: Callable[..., Any] | None = None,
        watch: Watch | None = None,
    ) -> torch.Tensor:
        """Return the summed loss of a batch of `count` probes.

        `model` may stand in for the model, and `watch` sees the calls as they were written.
        """
        call = self.model if model is None else model
        with self.errors.on(count, watch):
            if not self._spread:
                outputs = call(inputs)
            else:
                outputs = call(**inputs) if isinstance(inputs, Mapping) else call(*inputs)
            try:
                value = self.loss(outputs, labels)
            except (TypeError, AttributeError):
                logits = outputs.get("logits") if isinstance(outputs, dict) else getattr(outputs, "logits", None)
                if logits is None:
                    raise
                value = self.loss(logits, labels)
            if not isinstance(value, torch.Tensor):
                raise TypeError(f"loss must return a tensor, got {type(value).__name__}")
            return value.sum()


def _choose_layers(model: nn.Module, layers: Any) -> dict[str, tuple[str, ...]]:
    """Map each chosen name to the names of its trainable parameters."""
    first_names = {parameter: name for name, parameter in model.named_parameters()}
    if any(map(nn.parameter.is_lazy, first_names)):
        raise ValueError("torch_model has lazy parameters; call it once before making a Monitor")
    modules = {name: list(module.parameters()) for name, module in model.named_modules(remove_duplicate=False)}
    known = {name: parameters for name, parameters in modules.items() if parameters}
    known.update({name: [parameter] for name, parameter in model.named_parameters(remove_duplicate=False)})

    def trainable(layer: str) -> tuple[str, ...]:
        return tuple(first_names[one] for one in known[layer] if one.requires_grad and one.numel())

    if layers is None:
        layers = list(filter(trainable, _innermost(model)))
        if not layers:
            raise ValueError("torch_model has no trainable parameters")
    chosen = {layer: trainable(layer) for layer in check_names("layers", layers, known)}
    for layer, names in chosen.items():
        if not names:
            raise ValueError(f"layers must have trainable parameters, but {layer!r} is frozen")
    return chosen


def _innermost(model: nn.Module) -> list[str]:
    """Name the modules that hold all their parameters themselves, and singly the parameters that other modules hold."""
    names = []
    for name, module in model.named_modules():
        own = [parameter for parameter, _ in module.named_parameters(name, recurse=False)]
        names += [name] if own and len(own) == len(list(module.parameters())) else own
    return names


def _fits_arguments(model: nn.Module, probes: Any) -> bool:
    """Return whether a tuple or dict of probes can be spread over the arguments of the model."""
    if not isinstance(probes, Mapping | tuple) and type(probes) is not list:
        return False
    try:
        signature = inspect.signature(getattr(model, "_orig_mod", model).forward)  # behind torch.compile
    except ValueError:  # TorchScript
        return True
    try:
        signature.bind(**probes) if isinstance(probes, Mapping) else signature.bind(*probes)
    except TypeError:
        return False
    return True
