"""A proof, from the calls that one pass makes, that row i of its batch belongs to probe i alone."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def _named(names: str) -> set[Any]:
    homes = torch, Tensor, functional
    return {getattr(home, name) for home in homes for name in names.split() if hasattr(home, name)}


_BY_ENTRY = _named("relu relu_ leaky_relu elu gelu silu softplus tanh sigmoid add add_ sub mul mul_ clone contiguous")
_RESHAPING = _named("flatten reshape view")
_LOSSES = {functional.cross_entropy, functional.mse_loss, functional.binary_cross_entropy_with_logits}


class Separation:
    """Follows the tensors that have a row for each probe. One call that is not known to keep them apart ends the proof.

    Reading a shape or a value is such a call, so Python cannot have branched on the batch either.
    """

    def __init__(self, batch: Iterable[Any], rows: int) -> None:
        self._rows, self._holds = rows, True
        # By id; holding a tensor keeps its id from being used again.
        self._by_probe = {id(leaf): leaf for leaf in batch if isinstance(leaf, Tensor) and leaf.ndim}
        self._losses: dict[int, Tensor] = {}

    def proves(self, loss: Tensor) -> bool:
        """Return whether this loss is a sum of one term for each probe, up to a common factor."""
        return self._holds and id(loss) in self._losses

    def note(self, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], output: Any) -> None:
        """Take in one call."""
        if not self._holds or func is Tensor.dim:
            return
        tensors = [value for value in (*args, *kwargs.values()) if isinstance(value, Tensor)]
        ours = [tensor for tensor in tensors if id(tensor) in self._by_probe]
        if not (args and isinstance(output, Tensor) and torch.is_grad_enabled()):
            self._holds = False
        elif func in _LOSSES:
            self._holds = len(ours) == len(tensors) == 2 and _pairs_rows(func, *ours)
            self._losses[id(output)] = output
        elif func is Tensor.sum and id(args[0]) in self._losses:
            self._losses[id(output)] = output
        else:
            self._holds = bool(ours) and ours[0] is args[0] and self._keeps_rows(func, tensors, ours, kwargs, output)
            self._by_probe[id(output)] = output

    def _keeps_rows(
        self,
        func: Callable[..., Any],
        tensors: list[Tensor],
        ours: list[Tensor],
        kwargs: dict[str, Any],
        output: Tensor,
    ) -> bool:
        if output.shape[:1] != (self._rows,):
            return False
        if func in _BY_ENTRY:
            return len(ours) == len(tensors) and all(tensor.ndim == output.ndim for tensor in ours)
        if len(ours) > 1:
            return False
        if func is functional.dropout or func is functional.batch_norm:
            return kwargs.get("training") is False
        if func is functional.layer_norm:
            return kwargs.get("weight") is not None and kwargs["weight"].ndim < output.ndim
        if func is functional.linear:
            return ours[0].ndim > 1 and all(tensor.ndim < 2 for tensor in tensors[2:])
        return func in _RESHAPING


def _pairs_rows(loss: Callable[..., Any], outputs: Tensor, labels: Tensor) -> bool:
    return outputs.ndim > 1 if loss is functional.cross_entropy else outputs.shape == labels.shape
