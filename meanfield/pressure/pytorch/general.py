"""Per-example gradients of any layer, formed for a few probes at a time."""

import warnings
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import CheckpointError

from ..arguments import without_torch
from ..readout.moments import Readout
from . import batches
from .agreement import same_directions
from .linear_calls import linear_pass
from .subject import Subject

Gradients = Callable[[Subject, dict[str, Any], np.ndarray], dict[str, Tensor]]
_ENTRIES_PER_BLOCK = 64_000_000
_LEAST_ROWS, _MOST_ROWS, _MOST_VECTORIZED = 4, 64, 128


def block_size(subject: Subject, layers: Collection[str], method: Gradients) -> int:
    """Return for how many probes the gradients are held at once."""
    coordinates = sum(subject.coordinates[layer] for layer in layers)
    return min(
        max(_ENTRIES_PER_BLOCK // coordinates, _LEAST_ROWS), _MOST_VECTORIZED if method is vectorized else _MOST_ROWS
    )


def streamed_readouts(subject: Subject, layers: Collection[str], gradients: Gradients, size: int) -> dict[str, Readout]:
    """Return the readouts of the layers, from gradients that are formed for at most `size` probes at a time."""
    from ..readout.streamed import RowSums  # dense layers have no need to load Numba

    parameters = subject.parameters(layers)
    sums = {layer: RowSums(f"gradients of {layer!r}", subject.classes, subject.coordinates[layer]) for layer in layers}
    order = np.argsort(subject.classes, kind="stable")
    for rows in np.array_split(order, -(-len(order) // size)):
        block = gradients(subject, parameters, rows)
        for layer in layers:
            sums[layer].add(_as_rows(block, subject.layers[layer]), rows)
    return {layer: sums[layer].readout() for layer in layers}


def one_by_one(subject: Subject, parameters: dict[str, Any], rows: np.ndarray) -> dict[str, Tensor]:
    """Make a backward pass for each probe. This defines the gradients; the other methods are only faster."""
    block = {name: parameter.new_empty(len(rows), *parameter.shape) for name, parameter in parameters.items()}
    for place, probe in enumerate(rows):
        try:
            gradients = _backward(subject, list(parameters.values()), probe)
        except CheckpointError:
            subject.errors.inside_models = False
            gradients = _backward(subject, list(parameters.values()), probe)
        for stored, gradient in zip(block.values(), gradients, strict=True):
            stored[place] = 0 if gradient is None else gradient.to_dense()
    return block


def vectorized(subject: Subject, parameters: dict[str, Any], rows: np.ndarray) -> dict[str, Tensor]:
    """Run the passes of `one_by_one` together. Raises for the many models that `torch.func` cannot transform."""
    batch = subject.batch(rows)
    hooked = any(module._forward_hooks or module._forward_pre_hooks for module in subject.model.modules())
    if hooked or any(parameter._backward_hooks for parameter in parameters.values()):
        raise NotImplementedError("a hook would be skipped, or be handed a tensor that is private to torch.func")
    if any(isinstance(leaf, batches.Items) for leaf in batches.leaves(batch)):
        raise NotImplementedError("a list of probes cannot be vectorized")

    def loss_of_probe(values: dict[str, Tensor], tensors: list[Tensor]) -> Tensor:
        repeated = (torch.stack([tensor] * subject.copies) for tensor in tensors)
        inputs, labels = batches.map_leaves(lambda leaf: next(repeated) if batches.has_rows(leaf) else leaf, batch)

        def model(*args: Any, **kwargs: Any) -> Any:
            return torch.func.functional_call(subject.model, values, args, kwargs)

        return subject.total_loss(inputs, labels, subject.copies, model)

    # The fused attention kernels would be run for one probe after another.
    with warnings.catch_warnings(), sdpa_kernel(SDPBackend.MATH):
        warnings.filterwarnings("ignore", "There is a performance drop")
        gradients, losses = torch.func.vmap(torch.func.grad_and_value(loss_of_probe), in_dims=(None, 0))(
            {name: parameter.detach() for name, parameter in parameters.items()},
            list(filter(batches.has_rows, batches.leaves(batch))),
        )
    if losses.requires_grad:
        raise NotImplementedError("the model or loss holds a parameter where it cannot be replaced")
    return gradients


def from_linear_maps(subject: Subject, parameters: dict[str, Any], rows: np.ndarray) -> dict[str, Tensor]:
    """Sum outer products over positions, from one ordinary batch. Raises unless a probe agrees with `one_by_one`."""
    factors, others, *_ = linear_pass(subject, parameters, np.resize(rows, max(len(rows), subject.copies)))
    if others or len(factors) < len(parameters):
        raise NotImplementedError("some parameter is not that of a linear map")
    block = {name: torch.bmm(errors.mT, inputs)[: len(rows)] for name, (inputs, errors) in factors.items()}
    middle = slice(len(rows) // 2, len(rows) // 2 + 1)
    alone = one_by_one(subject, parameters, rows[middle])
    found = {name: gradients[middle] for name, gradients in block.items()}
    if not same_directions(_as_rows(alone, parameters), _as_rows(found, parameters)):
        raise NotImplementedError("the rows of a batch are not those of single probes")
    return block


def _backward(subject: Subject, parameters: list[Tensor], probe: int) -> tuple[Tensor | None, ...]:
    loss = subject.total_loss(*subject.batch(np.full(subject.copies, probe)), subject.copies)
    return torch.autograd.grad(loss, parameters, allow_unused=True) if loss.requires_grad else (None,) * len(parameters)


def _as_rows(block: dict[str, Tensor], names: Collection[str]) -> np.ndarray:
    """Return the gradients of some parameters side by side, as real numbers."""
    tensors = (block[name] for name in names)
    real = (torch.view_as_real(one.resolve_conj()) if one.is_complex() else one for one in tensors)
    columns = [one.reshape(len(one), -1) for one in real]
    return without_torch(columns[0] if len(columns) == 1 else torch.cat(columns, dim=1))
